// What a job was posted with, from its signed request.
import { call, fromBase64url, isRefusal, payloadOf } from "./api.js";
import { h } from "./dom.js";
import { save } from "./download.js";
import { live } from "./live.js";
import { button, card, command, empty, facts, notice } from "./widgets.js";
import { count, printable, size } from "./wording.js";

const shownBytes = 64 * 1024;

/** Unlike a log, a script shows each control character, since it may change what runs. @param {Uint8Array} bytes */
const textOf = (bytes) =>
  new TextDecoder().decode(bytes).replace(/[^\n\t]+/g, (run) => printable(run));

/** @param {Api.Job} job @param {AbortSignal} leaving */
export function scriptCard(job, leaving) {
  /** @param {Api.Posting} posting */
  function draw({ signed_request, amendment }) {
    /** @type {Api.JobRequest} */
    const request = payloadOf(signed_request);
    const { spec } = request;
    const { preemptible } = amendment ? payloadOf(amendment) : request;
    const script = fromBase64url(spec.script);
    const words = (spec.arguments ?? []).map((word) => [h("code", {}, printable(word)), " "]);
    const terms = facts([
      ["Arguments", words.length > 0 && words],
      ["Image", printable(spec.container?.image ?? "")],
      ["Runs", spec.runs !== undefined && `The ceiling pays for ${count(spec.runs, "full run")}`],
      ["Preemptible", preemptible && "The site may end a run to make room"],
    ]);
    return [
      terms.hasChildNodes() && h("div", { class: "padded" }, terms),
      script.length > shownBytes &&
        notice("plain", `This is the start of ${size(script.length)}. The download has it all.`),
      h(
        "pre",
        { class: "script", tabindex: 0, role: "region", "aria-label": "The script's text" },
        textOf(script.subarray(0, shownBytes)),
      ),
      h(
        "footer",
        { class: "controls quiet" },
        button("Download the script", () => save(`job-${job.id}.sh`, [script]), { class: "link" }),
        h(
          "span",
          {},
          "or see it with all its options: ",
          command(`spillway show ${job.id} --script`),
        ),
      ),
    ];
  }

  const posting = live(leaving, {
    /** @returns {Promise<Api.Posting>} */
    load: (signal) => call(`jobs/${job.id}/request`, { signal }),
    draw,
    excuse: (error) =>
      isRefusal(error, "not_found") && empty("The ledger no longer keeps this job's script."),
  });
  return { node: card("Script", null, posting.node), reload: posting.reload };
}
