// The list of jobs, newest first. It holds one page, however many jobs there are.
/** @import { Viewer } from "./session.js" */
import { call, withQuery } from "./api.js";
import { h } from "./dom.js";
import { live } from "./live.js";
import { market } from "./session.js";
import { jobName, runTime, stateBadge } from "./status.js";
import { amount, card, choice, command, empty, heading, table, timeAgo } from "./widgets.js";
import { printable } from "./wording.js";

const pageJobs = 50;
const typingMs = 250;

/** @param {Api.Job} job */
function subtitle(job) {
  const parts = [
    `#${job.id}`,
    job.array && "array",
    job.workflow && "workflow",
    job.parent && `in workflow #${job.parent}`,
    job.member && `by ${job.member}`,
    job.project,
    job.state !== "completed" && job.reason,
  ];
  const text = printable(parts.filter(Boolean).join(" · "));
  return h("small", { title: text }, text);
}

/** @param {Api.Job[]} jobs @param {Viewer} viewer */
export function jobTable(jobs, { scope }) {
  return table("jobs", jobs, (job) => job.id, [
    {
      title: "Job",
      class: "wide",
      cell: (job) => [
        h("a", { class: "name", href: `#/jobs/${job.id}` }, jobName(job)),
        subtitle(job),
      ],
    },
    { title: "State", cell: stateBadge },
    scope !== "tenant" && { title: "Tenant", class: "minor", cell: (job) => job.tenant },
    {
      title: "Where",
      class: "minor spare",
      cell: (job) => (scope === "site" ? job.partition : `${job.site} / ${job.partition}`),
    },
    { title: "Posted", class: "minor", cell: (job) => timeAgo(job.posted_at) },
    { title: "Run time", class: "number minor", cell: runTime },
    { title: `Cost, ${market.currency}`, class: "number", cell: (job) => amount(job.cost) },
  ]);
}

/** @param {Viewer} viewer */
export function noJobs({ party }) {
  return party.role === "tenant"
    ? empty(
        "You have no jobs yet.",
        "Post an ordinary sbatch script, and it appears here at once.",
        command("spillway submit job.sh"),
      )
    : empty("There are no jobs yet.", "They appear here as soon as a tenant posts one.");
}

/**
 * A search looks through a bounded number of jobs in each call, so a page can take several.
 * @param {import("./api.js").Query} filter @param {string} after @param {AbortSignal} signal
 */
async function fillPage(filter, after, signal) {
  /** @type {Api.Page<Api.Job>} */
  const page = { items: [], next: after };
  while (page.next !== null && page.items.length < pageJobs) {
    const query = { ...filter, after: page.next, limit: pageJobs - page.items.length };
    /** @type {Api.Page<Api.Job>} */
    const part = await call("jobs", { query, signal });
    page.items.push(...part.items);
    page.next = part.next;
  }
  return page;
}

/** @param {import("./main.js").Visit} visit */
export function jobsPage({ viewer, query, signal: leaving }) {
  const filter = { state: query.get("state") ?? "", q: query.get("q") ?? "" };
  // A page holds the jobs just below one id, or just above one.
  let below = query.get("below") ?? "";
  let above = query.get("above") ?? "";

  /** @param {string} label @param {import("./api.js").Query | false} place */
  const pageLink = (label, place) =>
    place &&
    h(
      "a",
      { class: "button", href: withQuery("#/jobs", { ...filter, ...place }), "data-key": label },
      label,
    );

  /** @param {AbortSignal} signal */
  async function load(signal) {
    const { items, next } = await fillPage(
      { ...filter, order: above ? "" : "newest" },
      above || below,
      signal,
    );
    if (above) return { jobs: items.reverse(), newer: next, older: items.at(-1)?.id };
    return { jobs: items, newer: below && (items[0]?.id ?? below), older: next };
  }

  const list = live(leaving, {
    load,
    draw: ({ jobs, newer, older }) => {
      const isNarrowed = filter.state || filter.q || below || above;
      const nothing = isNarrowed
        ? empty("No job matches.", "The search covers names, projects, tenants and ids.")
        : noJobs(viewer);
      const links = [
        pageLink("Newest", Boolean(below || above) && {}),
        pageLink("Newer", newer ? { above: newer } : false),
        pageLink("Older", older ? { below: older } : false),
      ];
      return [
        jobs.length > 0 ? jobTable(jobs, viewer) : nothing,
        links.some(Boolean) && h("footer", { class: "pager" }, links),
      ];
    },
    // A search may read every job, so it is repeated less often.
    seconds: () => (filter.q || filter.state === "unsuccessful" ? 30 : 3),
  });

  /** @param {Partial<typeof filter>} change */
  function narrow(change) {
    if (leaving.aborted) return;
    Object.assign(filter, change);
    below = "";
    above = "";
    history.replaceState(null, "", withQuery("#/jobs", filter));
    list.reload();
  }

  let typing = 0;
  const search = h("input", {
    type: "search",
    value: filter.q,
    maxlength: 64,
    placeholder: "Name, project or id",
    "aria-label": "Search jobs",
    on: {
      input: () => {
        clearTimeout(typing);
        typing = setTimeout(() => narrow({ q: search.value.trim().toWellFormed() }), typingMs);
      },
    },
  });
  const states = choice(
    "State",
    [
      ["", "All"],
      ["open", "Open"],
      ["unsuccessful", "Unsuccessful"],
    ],
    filter.state,
    (state) => narrow({ state }),
  );
  const whose = {
    tenant: `Everything posted by ${viewer.name}`,
    site: `Everything posted to ${viewer.name}`,
    market: "Everything posted on this market",
  };
  return [
    heading("Jobs", `${whose[viewer.scope]}. The list updates itself.`),
    card("Newest first", [states, search], list.node),
  ];
}
