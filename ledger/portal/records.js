// The evidence: each site's chain of signed records, and its exports.
import { call } from "./api.js";
import { h } from "./dom.js";
import { exportCard } from "./export.js";
import { live } from "./live.js";
import { badge, card, empty, facts, heading } from "./widgets.js";
import { count, moment, month } from "./wording.js";

/** @param {Api.Chain} chain */
function chainPanel({ site, head, last_use, closed_through, keys }) {
  /** @param {string[]} list */
  const codes = (list) => list.length > 0 && list.map((each) => h("div", {}, h("code", {}, each)));
  return h(
    "div",
    { class: "chain padded", "data-key": site },
    h(
      "h3",
      {},
      site,
      closed_through
        ? badge(`Closed through ${month(closed_through)}`, "good")
        : badge("No month closed", "plain"),
    ),
    facts([
      ["Records", count(head.seq)],
      ["Last use", last_use && moment(last_use)],
      ["Last hash", head.hash && codes([head.hash])],
      ["Site's key", codes(keys.slice(-1))],
      ["Earlier keys", codes(keys.slice(0, -1))],
    ]),
  );
}

/** @param {import("./main.js").Visit} visit */
export function recordsPage({ viewer, signal: leaving }) {
  const chains = live(leaving, {
    /** @returns {Promise<Api.Chain[]>} */
    load: (signal) => call("chains", { signal }),
    draw: (all) =>
      all.length > 0
        ? all.map(chainPanel)
        : empty("There are no records yet.", "A site signs the first when a job has run."),
    seconds: () => 15,
  });
  const check = h(
    "footer",
    { class: "quiet" },
    "This is what the ledger holds. To check it without trusting the ledger, download the signed records above, and run the command that comes with them.",
  );
  return [
    heading(
      "Records",
      "Every amount comes from a record that a site has signed and chained to the one before.",
    ),
    exportCard(viewer, leaving),
    card("State of the chain", null, chains.node, check),
  ];
}
