// Signs in, and shows the page that the address names.
/** @import { Viewer } from "./session.js" */
/** @import { Child } from "./dom.js" */
import { isRefusal, news, storeToken } from "./api.js";
import { billingPage } from "./billing.js";
import { clustersPage } from "./clusters.js";
import { byId, h, patch } from "./dom.js";
import { jobPage } from "./job.js";
import { jobsPage } from "./jobs.js";
import { failure, mayPass, placeholder, rest, retrySeconds } from "./live.js";
import { oversightPage } from "./oversight.js";
import { overviewPage } from "./overview.js";
import { recordsPage } from "./records.js";
import { findViewer, signIn, signOut } from "./session.js";
import { signInPage } from "./sign_in.js";
import { button, empty, heading, notice, toast } from "./widgets.js";
import { capitalized } from "./wording.js";

/** @typedef {{viewer: Viewer, query: URLSearchParams, signal: AbortSignal}} Visit */

/** @type {Record<string, (visit: Visit) => Child>} */
const privatePages = {
  overview: overviewPage,
  jobs: jobsPage,
  billing: billingPage,
  records: recordsPage,
  market: oversightPage,
};

/** @type {Viewer | null} */
let viewer = null;
let isKnown = false; // Whether `viewer` is.
let whySignedOut = "";
let visit = new AbortController();

/** A stranger is asked to sign in for any of them. */
const sections = () =>
  Object.keys(privatePages).filter(
    (name) => name !== "market" || !viewer || viewer.scope === "market",
  );

/** @param {string} section */
function drawFrame(section) {
  const links = (viewer ? [...sections(), "clusters"] : ["clusters", "sign-in"]).map((name) =>
    h(
      "a",
      { href: `#/${name}`, "aria-current": name === section && "page", "data-key": name },
      capitalized(name.replace("-", " ")),
    ),
  );
  patch(byId("menu"), links);
  const party = viewer?.party;
  const role = party && capitalized(party.role) + (party.reads ? ` of ${party.reads}` : "");
  patch(
    byId("identity"),
    party && [
      h("p", {}, h("strong", {}, party.name || "admin"), h("small", {}, role)),
      button("Sign out", leave),
    ],
  );
}

/** @param {string} section @param {string | undefined} id @param {URLSearchParams} query @param {AbortSignal} signal */
function pageFor(section, id, query, signal) {
  if (section === "clusters") return clustersPage(viewer, signal);
  if (!sections().includes(section) && section !== "sign-in") {
    return [
      heading("Not found", ""),
      empty("The portal has no such page.", h("a", { href: "#/" }, "Go to the start")),
    ];
  }
  if (!viewer) return signInPage(whySignedOut);
  if (section === "jobs" && id) return jobPage({ viewer, query, signal }, id);
  return privatePages[section]({ viewer, query, signal });
}

/** @param {Child} content */
function show(content) {
  byId("page").replaceChildren();
  patch(byId("page"), content);
  const title = document.querySelector("h1")?.textContent;
  document.title = title ? `${title} · Spillway` : "Spillway";
  scrollTo(0, 0);
}

const focusHeading = () => document.querySelector("h1")?.focus({ preventScroll: true });

/** @param {string | undefined} code */
async function identify(code) {
  if (code !== undefined) {
    whySignedOut = (await signIn(code)) ? "" : "This link has been used, or has expired.";
    if (whySignedOut) history.replaceState(null, "", "#/sign-in");
  }
  viewer = await findViewer();
  isKnown = true;
  if (viewer && code !== undefined && whySignedOut) {
    toast(`${whySignedOut} You are still signed in as ${viewer.party.name || "admin"}.`);
  }
  if (viewer) whySignedOut = "";
}

/** @param {string} [code] Of a login link that has not been tried yet. */
async function route(code = location.hash.match(/^#login=(.*)/)?.[1]) {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  if (code !== undefined) history.replaceState(null, "", "#/");
  if (code !== undefined || !isKnown) {
    show(placeholder());
    try {
      await identify(code);
    } catch (error) {
      if (signal.aborted || isRefusal(error, "unauthenticated")) return;
      show([heading("Not available", ""), failure(error, () => route(code))]);
      if (!mayPass(error)) return;
      await rest(retrySeconds, signal);
      if (!signal.aborted) route(code);
      return;
    }
    if (signal.aborted) return;
  }
  const [path, ...query] = location.hash.replace(/^#\/?/, "").split("?");
  const [name, id] = path.split("/");
  const start = viewer ? "overview" : "clusters";
  const section = !name || (viewer && name === "sign-in") ? start : name;
  drawFrame(viewer || section === "clusters" ? section : "sign-in");
  show(pageFor(section, id, new URLSearchParams(query.join("?")), signal));
  focusHeading();
}

/** @param {string} why */
function startOver(why) {
  whySignedOut = why;
  viewer = null;
  isKnown = false;
  route();
}

async function leave() {
  visit.abort();
  const isEnded = await signOut();
  history.replaceState(null, "", "#/sign-in");
  startOver(
    isEnded
      ? "You have signed out."
      : "This browser has forgotten your session, but could not tell the ledger.",
  );
}

news.addEventListener("token", () => startOver(""));
news.addEventListener("unauthenticated", () => {
  storeToken(null);
  if (!/^#\/./.test(location.hash)) history.replaceState(null, "", "#/overview");
  startOver(
    whySignedOut || "Your session has ended. One lasts eight hours, or until the ledger restarts.",
  );
});
news.addEventListener("reachable", () => patch(byId("outage")));
news.addEventListener("unreachable", () =>
  patch(
    byId("outage"),
    notice("warn", "The ledger is not answering, so this page may be out of date. Trying again…"),
  ),
);
byId("skip").onclick = focusHeading;
addEventListener("hashchange", () => route());
route();
