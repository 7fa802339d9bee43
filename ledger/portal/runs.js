// The runs of a job that was requeued, as its timeline tells them.
import { h } from "./dom.js";
import { now } from "./session.js";
import { card, table } from "./widgets.js";
import { capitalized, duration, moment, sentence } from "./wording.js";

// A timeline of this length may have lost its middle, as ledger/input_limits.hpp has it.
const [eventsMax, lastEventsKept] = [64, 48];

/** @param {Api.Event[]} events */
function runsIn(events) {
  /** @type {{start: Api.Event, end?: Api.Event}[]} */
  const runs = [];
  for (const event of events) {
    const open = runs.at(-1)?.end ? undefined : runs.at(-1);
    // A site need not have seen the job wait between two runs.
    const isNext = event.reason_code === "requeued" && event.reason !== open?.start.reason;
    if (open && (event.state !== "running" || isNext)) open.end = event;
    if (event.state === "running" && (!open || isNext)) runs.push({ start: event });
  }
  return runs;
}

/** @param {Api.Event | undefined} end */
function outcome(end) {
  if (!end) return "It is running.";
  if (end.state === "running") return "It was requeued.";
  return sentence(end.reason || capitalized(end.state));
}

/** An array's timeline does not tell its tasks apart. @param {Api.Job} job */
export function runsCard({ array, timeline = [] }) {
  const isCut = timeline.length >= eventsMax;
  const runs = runsIn(isCut ? timeline.slice(-lastEventsKept) : timeline);
  if (array || runs.length < 2) return null;
  return card(
    isCut ? "Latest runs" : "Runs",
    null,
    table("stacked", runs, ({ start }) => start.at, [
      { title: "Started", cell: ({ start }) => h("b", {}, moment(start.at)) },
      { title: "Outcome", class: "wraps", cell: ({ end }) => outcome(end) },
      {
        title: "Run time",
        class: "number",
        cell: ({ start, end }) =>
          duration(((end ? Date.parse(end.at) : now()) - Date.parse(start.at)) / 1000),
      },
    ]),
  );
}
