// Follows the end of a task's log.
import { fromBase64url } from "./api.js";
import { h, patch } from "./dom.js";
import { downloads } from "./download.js";
import { live } from "./live.js";
import { howFar, logPieces, readLog, waitSeconds } from "./log_file.js";
import { asPlainText } from "./terminal.js";
import { button, card, choice, notice } from "./widgets.js";
import { size } from "./wording.js";

const shownBytes = 128 * 1024;
const pastAnyEnd = 2 ** 40;

/** @param {Api.Job} job @param {AbortSignal} leaving */
export function logCard(job, leaving) {
  let place = { task: Number.parseInt(job.array?.indexes ?? "0", 10), stream: "out" };
  const unread = () => ({
    offset: -1,
    output: "",
    isCut: false,
    wasFresh: false,
    decoder: new TextDecoder(),
  });
  let reading = unread();
  const text = new Text();
  const screen = h(
    "pre",
    { class: "log", tabindex: 0, role: "region", "aria-label": "The log's text", hidden: true },
    text,
  );
  const title = h("span");
  const saving = downloads(leaving);

  // Until the user chooses a stream, the errors stand in for an empty output.
  let mayTurn = Boolean(job.places?.error);

  /** @param {Api.Log} output An empty one. @param {AbortSignal} signal @returns {Promise<Api.Log>} */
  async function tryErrors(output, signal) {
    const errors = await readLog(job, { ...place, stream: "err", offset: pastAnyEnd }, signal);
    signal.throwIfAborted();
    if (errors.size === 0) return { ...output, complete: output.complete && errors.complete };
    turnTo({ stream: "err" });
    return load(signal);
  }

  /** @param {AbortSignal} signal @returns {Promise<Api.Log>} */
  async function load(signal) {
    const own = reading;
    const isFirst = own.offset < 0;
    const log = await readLog(
      job,
      isFirst
        ? { ...place, offset: pastAnyEnd }
        : { ...place, offset: own.offset, wait: waitSeconds },
      signal,
    );
    signal.throwIfAborted();
    if (mayTurn && place.stream === "out" && log.size === 0) {
      own.offset = 0;
      own.wasFresh ||= log.fresh;
      return tryErrors(log, signal);
    }
    const tail = Math.max(0, log.size - shownBytes);
    if (own.offset < tail) {
      Object.assign(own, unread(), { offset: tail, isCut: tail > 0 });
      if (log.size > 0) return load(signal);
    }
    own.wasFresh ||= log.fresh;
    const bytes = fromBase64url(log.data);
    own.offset += (log.skipped ?? 0) + bytes.length;
    own.output += own.decoder.decode(bytes, { stream: !log.complete || log.more });
    own.isCut ||= own.output.length > shownBytes;
    own.output = own.output.slice(-shownBytes);
    return log;
  }

  /** @param {Api.Log} log */
  function draw(log) {
    const { output, isCut } = reading;
    const plain = asPlainText(
      isCut ? output.slice(output.slice(0, 1000).indexOf("\n") + 1) : output,
    );
    const follows = screen.scrollHeight - screen.scrollTop - screen.clientHeight < 8;
    // Appending keeps what the user has selected.
    if (plain.startsWith(text.data)) text.appendData(plain.slice(text.length));
    else text.data = plain;
    screen.hidden = !plain;
    if (follows) screen.scrollTop = screen.scrollHeight;
    const ended =
      place.stream === "err"
        ? "Nothing here. Errors are in the output, unless the job has an --error file."
        : `The job printed nothing${job.places?.error && !mayTurn ? " here. See its errors too" : ""}.`;
    const waiting = reading.wasFresh
      ? "No output yet. It appears here as the job prints it."
      : "Asking the site for the log…";
    return [
      log.site_offline &&
        notice(
          "warn",
          `Site ${job.site} is offline, so `,
          log.complete ? "the results have to wait." : `this log may lack its end. ${howFar(log)}`,
        ),
      !plain &&
        (log.complete || !log.site_offline) &&
        h("p", { class: "padded quiet" }, log.complete ? ended : waiting),
      isCut && notice("plain", `This is the end of ${size(log.size)}. The download has more.`),
      log.truncated &&
        notice(
          "warn",
          "The ledger has only the start of this log. The whole file is among the results.",
        ),
    ];
  }

  const status = live(leaving, {
    load,
    draw,
    seconds: (log) => {
      if (!log.complete || log.more) return 0.5;
      return log.site_offline ? 10 : null;
    },
  });

  /** @param {Partial<typeof place>} change */
  function turnTo(change) {
    place = { ...place, ...change };
    reading = unread();
    text.data = "";
    screen.hidden = true;
    patch(title, job.array ? `Log of task ${place.task}` : "Log");
    for (const label of streams.querySelectorAll("label")) {
      const input = /** @type {HTMLInputElement} */ (label.control);
      input.checked = label.dataset.key === place.stream;
    }
  }

  function download() {
    const wanted = place;
    saving.start(`job-${job.id}${job.array ? `_${wanted.task}` : ""}.${wanted.stream}`, (signal) =>
      logPieces(job, wanted, signal),
    );
  }

  const streams = choice(
    "Stream",
    [
      ["out", "Output"],
      ["err", "Errors"],
    ],
    "out",
    (stream) => {
      mayTurn = false;
      turnTo({ stream });
      status.reload();
    },
  );
  turnTo({});
  const node = card(
    title,
    [streams, button("Download", download, { "aria-label": "Download the log" })],
    saving.node,
    status.node,
    screen,
  );
  node.tabIndex = -1;
  return {
    node,
    /** @param {number} task */
    showTask(task) {
      turnTo(mayTurn ? { task, stream: "out" } : { task });
      status.reload();
      node.focus();
    },
  };
}
