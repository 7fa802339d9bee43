// The tasks of an array.
import { call } from "./api.js";
import { h } from "./dom.js";
import { live } from "./live.js";
import { market } from "./session.js";
import { isOpen, runTime, stateBadge } from "./status.js";
import { amount, button, card, pager, table } from "./widgets.js";

const pageTasks = 20;

/** @param {Api.Job} job @param {AbortSignal} leaving @param {(task: number) => void} [showLog] */
export function tasksCard(job, leaving, showLog) {
  const pages = pager(() => list.reload());
  const list = live(leaving, {
    /** @returns {Promise<Api.Page<Api.Task>>} */
    load: (signal) => call(`jobs/${job.id}/tasks`, { query: { after: pages.after() }, signal }),
    draw: ({ items }) => [
      table("", items.slice(0, pageTasks), ({ task }) => String(task), [
        {
          title: "Task",
          class: "wide",
          cell: ({ task, reason }) => [String(task), h("small", { title: reason }, reason)],
        },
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
      ]),
      pages.buttons(items.length > pageTasks ? String(items[pageTasks - 1].task) : null),
    ],
    seconds: ({ items }) => (items.slice(0, pageTasks).some(isOpen) ? 3 : null),
  });
  return card("Tasks", null, list.node);
}
