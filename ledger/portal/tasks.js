// The tasks of an array, and how many have each outcome.
import { call } from "./api.js";
import { h } from "./dom.js";
import { live } from "./live.js";
import { cpuUsed, gpuUsed, memoryUsed } from "./measured.js";
import { market } from "./session.js";
import { isOpen, runTime, stateBadge } from "./status.js";
import { amount, button, card, choice, empty, pager, table } from "./widgets.js";
import { capitalized, count } from "./wording.js";

const pageTasks = 20;

/** @param {Api.Task} task */
function subtitles(task) {
  const gpu = gpuUsed(task);
  const used = [cpuUsed(task), memoryUsed(task), gpu && `GPU ${gpu}`].filter(Boolean).join(" · ");
  return [task.reason, used && `Used: ${used}`].map(
    (text) => text && h("small", { title: text }, text),
  );
}

/** @param {Api.Job} job @param {AbortSignal} leaving @param {(task: number) => void} [showLog] */
export function tasksCard(job, leaving, showLog) {
  const pages = pager(() => list.reload());
  let chosen = "";

  /** @param {Record<string, number>} counts */
  function outcomes(counts) {
    const all = Object.values(counts).reduce((total, each) => total + each, 0);
    // The chosen state stays when its last task has left it.
    const states = [...new Set([...Object.keys(counts), chosen])].filter(Boolean).sort();
    /** @type {[string, string][]} */
    const options = states.map((state) => [
      state,
      `${capitalized(state)} ${count(counts[state] ?? 0)}`,
    ]);
    const filter = choice("Outcome", [["", `All ${count(all)}`], ...options], chosen, (state) => {
      chosen = state;
      pages.reset();
      list.reload();
    });
    return h("div", { class: "outcomes padded" }, filter);
  }

  /** @param {Api.Task[]} tasks */
  const rows = (tasks) =>
    table("", tasks, ({ task }) => String(task), [
      { title: "Task", class: "wide", cell: (each) => [String(each.task), subtitles(each)] },
      { title: "State", cell: stateBadge },
      { title: "Run time", class: "number minor", cell: runTime },
      { title: `Cost, ${market.currency}`, class: "number", cell: ({ cost }) => amount(cost) },
      showLog !== undefined && {
        title: "Log",
        class: "number",
        cell: ({ task }) =>
          button("Log", () => showLog(task), {
            class: "link",
            "aria-label": `Log of task ${task}`,
          }),
      },
    ]);

  const list = live(leaving, {
    /** @returns {Promise<[Record<string, number>, Api.Page<Api.Task>]>} */
    load: async (signal) => [
      // First, so that the tasks are at least as new as the counts that end the updates.
      await call(`jobs/${job.id}/task-counts`, { signal }),
      await call(`jobs/${job.id}/tasks`, {
        query: { state: chosen, after: pages.after() },
        signal,
      }),
    ],
    draw: ([counts, { items }]) => [
      outcomes(counts),
      items.length > 0 ? rows(items.slice(0, pageTasks)) : empty("No task is in this state now."),
      pages.buttons(items.length > pageTasks ? String(items[pageTasks - 1].task) : null),
    ],
    seconds: ([counts]) => (Object.keys(counts).some((state) => isOpen({ state })) ? 3 : null),
  });
  return card("Tasks", null, list.node);
}
