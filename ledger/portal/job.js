// One job: its state and why, its cost, its timeline, and for its tenant the log, results and script.
import { call, isRefusal } from "./api.js";
import { h, patch } from "./dom.js";
import { details, timeline } from "./job_details.js";
import { live } from "./live.js";
import { logCard } from "./log.js";
import { micros } from "./money.js";
import { resultsCard } from "./results.js";
import { runsCard } from "./runs.js";
import { scriptCard } from "./script.js";
import { isOpen, jobName, runTime, stateBadge, toneOf } from "./status.js";
import { tasksCard } from "./tasks.js";
import {
  attempt,
  button,
  card,
  confirmed,
  empty,
  heading,
  headlineAmount,
  notice,
  tile,
  tiles,
  toast,
} from "./widgets.js";
import { capitalized, duration, moment, sentence } from "./wording.js";
import { workflowCard } from "./workflow.js";

/** @param {Api.Job} job */
function figures(job) {
  const { minutes } = job.resources;
  return tiles(
    tile(
      isOpen(job) ? "Cost so far" : "Cost",
      headlineAmount(micros(job.cost ?? "0")),
      job.cost === null ? "The site has signed no use yet" : "From the site's signed records",
    ),
    tile(
      "Held",
      headlineAmount(micros(job.held)),
      isOpen(job) ? "What is left returns at the end" : "What was left has returned",
    ),
    tile("Ceiling", headlineAmount(micros(job.ceiling)), "It never costs more"),
    tile(
      "Run time",
      runTime(job),
      minutes ? `Limit: ${duration(60 * minutes)}${job.array ? " a task" : ""}` : "",
    ),
  );
}

/** @param {Api.Job} job */
function reason(job) {
  const start =
    isOpen(job) && job.expected_start && ` Expected to start at ${moment(job.expected_start)}.`;
  const tone = toneOf(job.state);
  return (
    (job.reason || start) &&
    notice(tone === "good" ? "plain" : tone, sentence(job.reason ?? ""), start)
  );
}

/** @param {Api.Job} job */
function trouble(job) {
  // The ledger names the minute, in a form that is meant for programs.
  const text = job.site_trouble?.replace(/\d{4}-\d\d-\d\dT\d\d:\d\dZ/, (time) =>
    moment(time).replace(":00 UTC", " UTC"),
  );
  return (
    text && notice("warn", sentence(text), isOpen(job) && " The job's state may be out of date.")
  );
}

/** It changes when the job moves or is amended. @param {Api.Job} job */
const termsOf = ({ request, amendment }) => `${request} ${amendment?.number} ${amendment?.outcome}`;

/** @param {import("./main.js").Visit} visit @param {string} id */
export function jobPage({ viewer, signal: leaving }, id) {
  const isOwner = viewer.party.role === "tenant";
  const path = `jobs/${encodeURIComponent(id)}`;
  const top = h("div", {}, heading(`Job ${id}`, ""));
  const side = h("div", { class: "stack side" });
  const body = h("div", { class: "stack" });
  const children = h("div", { class: "optional" });
  /** @type {ReturnType<typeof resultsCard> | undefined} */
  let results;
  /** @type {ReturnType<typeof scriptCard> | undefined} */
  let script;
  /** @type {Api.Job | undefined} */
  let last;

  /** @param {Api.Job} job */
  async function cancel(job) {
    const text = [
      jobName(job),
      job.array ? " stops with all its tasks." : " stops for good.",
      job.workflow && " So do the jobs that it has submitted.",
      " You pay for what has run, and the rest of the hold returns to you.",
    ];
    if (!(await confirmed(`Cancel job ${job.id}?`, text, "Keep it", "Cancel the job", leaving)))
      return;
    await call(`${path}/cancel`, { body: {} });
    toast(`Job ${job.id} is being cancelled.`);
    summary.reload();
  }

  /** These parts load themselves. @param {Api.Job} job */
  function addParts(job) {
    if (job.workflow) patch(children, workflowCard(job, viewer, leaving));
    const log = isOwner ? logCard(job, leaving) : undefined;
    if (job.array) body.append(tasksCard(job, leaving, log?.showTask));
    if (!log) return;
    results = resultsCard(job, leaving);
    script = scriptCard(job, leaving);
    body.append(log.node, results.node, script.node);
  }

  /** @param {Api.Job} job */
  function draw(job) {
    if (!last) addParts(job);
    if (last && job.state !== last.state) results?.reload();
    if (last && termsOf(job) !== termsOf(last)) script?.reload();
    last = job;
    document.title = `${capitalized(job.state)}: job ${job.id} · Spillway`;
    const mayCancel = isOwner && isOpen(job) && !job.cancel_requested;
    const lead = [h("span", { role: "status" }, stateBadge(job)), ` Job ${job.id} at ${job.site}`];
    patch(
      top,
      heading(
        jobName(job),
        lead,
        mayCancel && button("Cancel job", () => attempt(cancel(job)), { class: "button risky" }),
      ),
    );
    patch(
      side,
      card("Timeline", null, timeline(job)),
      card("Details", null, h("div", { class: "padded" }, details(job))),
    );
    return [trouble(job), reason(job), figures(job), runsCard(job)];
  }

  const summary = live(leaving, {
    /** @returns {Promise<Api.Job>} */
    load: (signal) => call(path, { signal }),
    draw,
    seconds: (job) => (isOpen(job) ? 2 : 30), // An ended job can still be credited.
    excuse: (error) =>
      isRefusal(error, "not_found") &&
      empty(
        "There is no such job, or it is not yours to see.",
        h("a", { href: "#/jobs" }, "See all jobs"),
      ),
  });
  summary.node.classList.add("stack");
  return [
    h("a", { class: "back", href: "#/jobs" }, "‹ Jobs"),
    top,
    summary.node,
    children,
    h("div", { class: "columns" }, body, side),
  ];
}
