// What an ended job or task really used, beside what it was given. None of it is billed.
import { count, memory } from "./wording.js";

/** @param {Api.Status} status */
export function cpuUsed({ used, allocation, started_at, ended_at }) {
  if (used?.cpu_seconds === undefined || !allocation || !started_at || !ended_at) return "";
  const seconds = Math.max(1, (Date.parse(ended_at) - Date.parse(started_at)) / 1000);
  const cpus = Math.floor((100 * used.cpu_seconds) / seconds) / 100;
  return `${cpus.toFixed(2)} of ${count(allocation.cpus, "CPU")}`;
}

/** @param {Api.Status} status */
export function memoryUsed({ used, allocation }) {
  if (used?.peak_memory_mib === undefined || !allocation) return "";
  const given = memory(allocation.memory_mib / Math.max(1, allocation.nodes));
  const peak = `${used.rough ? "At least " : ""}${memory(used.peak_memory_mib)}`;
  return `${peak} of ${given}${allocation.nodes > 1 ? " a node" : ""}`;
}

/** @param {Api.Status} status */
export const gpuUsed = ({ used }) =>
  used?.gpu_percent === undefined ? "" : `${used.gpu_percent}%`;
