// Reads a task's log from the ledger, and saves it with a line for each part that is missing.
import { call, fromBase64url } from "./api.js";
import { count, moment } from "./wording.js";

// A log that is neither whole nor up to date after so many waits counts as late.
const waitsMax = 7;
export const waitSeconds = 2;

/** @param {Api.Job} job @param {import("./api.js").Query} query @param {AbortSignal} signal @returns {Promise<Api.Log>} */
export const readLog = (job, query, signal) =>
  call(`jobs/${job.id}/log`, { query: { ...query, end: 1 }, signal });

/** @param {Api.Log} log */
export const howFar = ({ received_at }) =>
  received_at ? `This is what it had sent by ${moment(received_at)}.` : "It has sent none of it.";

/** @param {Api.Job} job @param {{task: number, stream: string}} place @param {AbortSignal} signal */
export async function* logPieces(job, place, signal) {
  /** @param {string} text */
  const remark = (text) =>
    `\n[Spillway: ${text} \`spillway get ${job.id} results\` fetches the whole file from the site.]\n`;
  let offset = 0;
  let waits = 0;
  let isWaiting = false;
  /** @type {Api.Log} */
  let log;
  do {
    log = await readLog(job, { ...place, offset, wait: isWaiting ? waitSeconds : 0 }, signal);
    const bytes = fromBase64url(log.data);
    if (log.skipped) yield remark(`${count(log.skipped, "byte")} of the log are left out here.`);
    yield bytes;
    offset += (log.skipped ?? 0) + bytes.length;
    isWaiting = !(log.more || log.fresh || log.site_offline) && waits++ < waitsMax;
  } while (log.more || isWaiting);
  if (log.truncated) {
    yield remark("The log is cut off here, as the ledger has no more.");
  } else if (!log.fresh) {
    const state = log.site_offline ? "is offline, and has" : "has";
    yield remark(`Site ${job.site} ${state} not delivered the whole log. ${howFar(log)}`);
  }
}
