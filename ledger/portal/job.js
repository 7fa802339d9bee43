// One job: its state and why, its cost, its timeline, and for its tenant the log and the results.
import { call, isRefusal } from "./api.js";
import { h, patch } from "./dom.js";
import { live } from "./live.js";
import { logCard } from "./log.js";
import { micros } from "./money.js";
import { resultsCard } from "./results.js";
import { isOpen, jobName, runTime, stateBadge, toneOf } from "./status.js";
import { tasksCard } from "./tasks.js";
import {
  attempt,
  button,
  card,
  confirmed,
  empty,
  facts,
  heading,
  headlineAmount,
  notice,
  tile,
  tiles,
  toast,
} from "./widgets.js";
import { capitalized, count, duration, memory, moment, printable, sentence } from "./wording.js";

import { workflowCard } from "./workflow.js";

/** @param {Api.Resources} asked */
function resourcesInWords(asked) {
  const { nodes, nodes_max, tasks, tasks_per_node, cpus_per_task, cpus_per_gpu, gpus } = asked;
  const parts = [
    nodes && (nodes_max ? `${nodes} to ${nodes_max} nodes` : count(nodes, "node")),
    (tasks || !(nodes || tasks_per_node)) && count(tasks ?? 1, "task"),
    tasks_per_node && `${count(tasks_per_node, "task")} per node`,
    cpus_per_task && `${count(cpus_per_task, "CPU")} per task`,
    cpus_per_gpu && `${count(cpus_per_gpu, "CPU")} per GPU`,
    gpus && `${count(gpus.count, `${gpus.type ?? ""} GPU`.trim())} per ${gpus.per}`,
    asked.memory &&
      `${asked.memory.mib ? memory(asked.memory.mib) : "all memory"} per ${asked.memory.per.replace(/.pu/, (unit) => unit.toUpperCase())}`,
    asked.exclusive && "whole nodes",
    asked.constraint,
  ];
  return parts.filter(Boolean).map((part) => h("div", {}, String(part)));
}

/** @param {string} id */
const jobLink = (id) => h("a", { href: `#/jobs/${encodeURIComponent(id)}` }, `#${id}`);

/** @param {Api.Job} job */
function details(job) {
  const earlier = (job.conditions?.dependencies ?? []).map((each) => [jobLink(each.job), " "]);
  return facts([
    ["Tenant", job.tenant],
    ["Member", printable(job.member ?? "")],
    ["Workflow", job.parent && jobLink(job.parent)],
    ["Site", job.site],
    ["Partition", job.partition],
    ["Project", printable(job.project)],
    ["Resources", resourcesInWords(job.resources)],
    [
      "Array",
      job.array &&
        job.array.indexes + (job.array.throttle ? `, ${job.array.throttle} at once` : ""),
    ],
    ["Waits for", earlier.length > 0 && earlier],
    ["Slurm's id", job.slurm_job_id?.toString()],
    ["Exit code", job.exit_code?.toString()],
  ]);
}

/** @param {Api.Job} job */
function timeline(job) {
  const events = (job.timeline ?? []).map(({ at, state, reason }) =>
    h(
      "li",
      { class: toneOf(state) },
      h("strong", {}, capitalized(state)),
      h("time", { datetime: at }, moment(at)),
      reason && h("p", {}, sentence(reason)),
    ),
  );
  return h("ol", { class: "timeline" }, events);
}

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
  let lastState = "";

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
    body.append(log.node, results.node);
  }

  /** @param {Api.Job} job */
  function draw(job) {
    if (!lastState) addParts(job);
    else if (job.state !== lastState) results?.reload();
    lastState = job.state;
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
    const trouble = job.site_trouble && notice("warn", sentence(job.site_trouble));
    return [trouble, reason(job), figures(job)];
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
