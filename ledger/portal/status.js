// A job's or a task's state, in words and colours.
import { h } from "./dom.js";
import { now } from "./session.js";
import { badge } from "./widgets.js";
import { capitalized, duration, printable } from "./wording.js";

/** @type {Record<string, Parameters<typeof badge>[1]>} */
const tones = {
  posted: "plain",
  waiting: "warn",
  pending: "warn",
  running: "busy",
  completed: "good",
  cancelled: "plain",
};

/** @param {string} state */
export const toneOf = (state) => tones[state] ?? "bad";

/** @param {{state: string}} status */
export const isOpen = ({ state }) => ["posted", "waiting", "pending", "running"].includes(state);

/** @param {Api.Status & {cancel_requested?: boolean, on_hold?: boolean}} status */
export function stateBadge(status) {
  if (isOpen(status) && status.cancel_requested) return badge("Cancelling", "warn");
  if (isOpen(status) && status.on_hold && status.state !== "running")
    return badge("On hold", "warn");
  return badge(capitalized(status.state), toneOf(status.state));
}

/** @param {Api.Status} status */
export function runTime({ state, started_at, ended_at }) {
  if (!started_at || (!ended_at && state !== "running")) return "–";
  return duration(((ended_at ? Date.parse(ended_at) : now()) - Date.parse(started_at)) / 1000);
}

/** @param {Api.Job} job */
export const jobName = (job) => h("bdi", {}, printable(job.name) || `Job ${job.id}`);
