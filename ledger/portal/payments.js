// Each deposit, refund, payout and transfer.
import { call } from "./api.js";
import { h } from "./dom.js";
import { downloads, piecesOf } from "./download.js";
import { live } from "./live.js";
import { micros } from "./money.js";
import { market } from "./session.js";
import { amount, button, card, empty, monthSelect, pager, table } from "./widgets.js";
import { capitalized, date, moment, month, printable } from "./wording.js";

/** As `spillway payments` says it. @param {Api.Payment} payment */
function inWords({ kind, reversal = false, gain, other }) {
  const way = micros(gain) < 0n !== reversal ? "to" : "from";
  return capitalized([reversal && "reversed", kind, other && way, other].filter(Boolean).join(" "));
}

/** @param {string} name Empty for the whole market. @param {AbortSignal} leaving */
export function paymentsCard(name, leaving) {
  const saving = downloads(leaving);
  const pages = pager(() => list.reload());
  const months = monthSelect("All months", "Month of the payments", () => {
    pages.reset();
    list.reload();
  });

  /** @param {Api.Payment[]} payments */
  const rows = (payments) =>
    table("stacked", payments, ({ id }) => String(id), [
      { title: "Booked", cell: ({ at }) => h("b", { title: moment(at) }, date(at)) },
      !name && { title: "Account", cell: ({ party }) => party },
      { title: "What", cell: inWords },
      { title: "Reference", class: "wraps", cell: ({ reference }) => printable(reference) },
      payments.some(({ reason }) => reason) && {
        title: "Reason",
        class: "wraps",
        cell: ({ reason = "" }) => printable(reason),
      },
      { title: `Amount, ${market.currency}`, class: "number", cell: ({ gain }) => amount(gain) },
    ]);

  const list = live(leaving, {
    /** @returns {Promise<Api.Page<Api.Payment>>} */
    load: (signal) =>
      call("payments", { query: { name, period: months.value, after: pages.after() }, signal }),
    draw: ({ items, next }) => [
      items.length > 0
        ? rows(items)
        : empty(
            months.value
              ? `No payment was booked in ${month(months.value)}.`
              : "There are no payments yet.",
            "The market's admin books deposits, refunds, payouts and transfers.",
          ),
      pages.buttons(next),
    ],
    seconds: () => 15,
  });

  function download() {
    const query = { name, period: months.value, format: "csv" };
    const stem = ["payments", name, query.period].filter(Boolean).join("-");
    saving.start(`${stem}.csv`, (signal) => piecesOf("payments", query, signal));
  }

  const csv = button("Download", download, { "aria-label": "Download the payments as CSV" });
  return card("Payments", [months, csv], saving.node, list.node);
}
