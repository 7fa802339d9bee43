// The jobs that a workflow's head has submitted.
import { call } from "./api.js";
import { jobTable } from "./jobs.js";
import { live } from "./live.js";
import { card, empty, pager } from "./widgets.js";

const pageJobs = 20;

/** @param {Api.Job} head @param {import("./session.js").Viewer} viewer @param {AbortSignal} leaving */
export function workflowCard(head, viewer, leaving) {
  const pages = pager(() => list.reload());
  const query = { parent: head.id, order: "newest", limit: pageJobs };
  const list = live(leaving, {
    /** @returns {Promise<Api.Page<Api.Job>>} */
    load: (signal) => call("jobs", { query: { ...query, after: pages.after() }, signal }),
    draw: ({ items, next }) => [
      items.length > 0 ? jobTable(items, viewer) : empty("The head has submitted no job."),
      pages.buttons(next),
    ],
    seconds: () => 3,
  });
  return card("Jobs of this workflow", null, list.node);
}
