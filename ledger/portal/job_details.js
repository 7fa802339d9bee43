// The facts of a job, and its timeline.
import { h } from "./dom.js";
import { cpuUsed, gpuUsed, memoryUsed } from "./measured.js";
import { toneOf } from "./status.js";
import { facts } from "./widgets.js";
import { capitalized, count, memory, moment, printable, sentence } from "./wording.js";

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

/** The timeline has the earlier ones. @param {NonNullable<Api.Job["amendment"]>} amendment */
function amendmentInWords({ number, outcome, reason }) {
  const state = { proposed: "waits for the site", applied: "is in force", refused: "was refused" };
  return `Number ${number} ${state[outcome]}${reason ? `: ${reason}` : ""}`;
}

/** @param {Api.Job} job */
export function details(job) {
  // An array's tasks each show their own.
  const [cpu, peak, gpu] = job.array ? [] : [cpuUsed(job), memoryUsed(job), gpuUsed(job)];
  const earlier = (job.conditions?.dependencies ?? []).map((each) => [jobLink(each.job), " "]);
  return facts([
    ["Tenant", job.tenant],
    ["Member", printable(job.member ?? "")],
    ["Workflow", job.parent && jobLink(job.parent)],
    ["Rerun of", job.rerun_of && jobLink(job.rerun_of)],
    ["Site", job.site],
    ["Partition", job.partition],
    ["Project", printable(job.project)],
    ["Resources", resourcesInWords(job.resources)],
    ["Amendment", job.amendment && amendmentInWords(job.amendment)],
    ["CPU used", cpu && `${cpu} on average`],
    ["Memory used", peak && `${peak} at the peak`],
    ["GPU used", gpu && `${gpu} at the peak`],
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
export function timeline(job) {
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
