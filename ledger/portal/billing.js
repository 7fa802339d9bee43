// Statements, and accounts month by month.
import { call, withQuery } from "./api.js";
import { h } from "./dom.js";
import { live } from "./live.js";
import { membersCard } from "./members.js";
import { market } from "./session.js";
import { statementsCard } from "./statements.js";
import { amount, card, empty, heading, pager, table } from "./widgets.js";
import { capitalized, month } from "./wording.js";

/** @param {Api.Dispute[]} disputes */
function disputesTable(disputes) {
  if (disputes.length === 0) return [];
  return [
    table("stacked", disputes.toReversed(), (row) => `${row.reference} ${row.gain}`, [
      { title: "Transferred", cell: (row) => h("b", {}, row.at.slice(0, 10)) },
      { title: "Amount", class: "number", cell: (row) => amount(row.gain) },
      { title: "From or to", cell: (row) => row.other },
      { title: "Reference", cell: (row) => row.reference },
      { title: "The admin's reason", cell: (row) => row.reason },
    ]),
  ];
}

/** @param {string} name @param {string} role @param {AbortSignal} leaving */
function accountCard(name, role, leaving) {
  /** @param {string} title @param {Exclude<keyof Api.MonthlyAccount, "disputes">} field */
  const column = (title, field) => ({
    title,
    class: "number",
    cell: (/** @type {Api.MonthlyAccount} */ row) => amount(row[field] ?? "0.000000"),
  });
  const isTenant = role === "tenant";
  const rule = isTenant
    ? "Closing = opening + deposits − charges + credits + transfers − refunds."
    : "Closing = opening + charges − credits − fees + transfers − payouts.";
  const months = live(leaving, {
    /** @returns {Promise<Api.MonthlyAccount[]>} */
    load: (signal) => call("accounts", { query: { name }, signal }),
    draw: (rows) => [
      table("stacked", rows.toReversed(), (row) => row.period, [
        { title: "Month", cell: (row) => h("b", {}, month(row.period)) },
        column("Opening", "opening"),
        isTenant && column("Deposits", "deposits"),
        column("Charges", "charges"),
        column("Credits", "credits"),
        rows.some(({ fees }) => fees) && column("Fees", "fees"),
        rows.some(({ transfers }) => transfers) && column("Transfers", "transfers"),
        column(isTenant ? "Refunds" : "Payouts", "payouts"),
        column("Closing", "closing"),
        isTenant && column("Of it held", "held"),
        rows.some(({ owed }) => owed) &&
          column(isTenant ? "Of it owed" : "Owed to tenants", "owed"),
      ]),
      ...disputesTable(rows.flatMap((row) => row.disputes ?? [])),
      h("footer", { class: "quiet" }, `In ${market.currency}. ${rule}`),
    ],
    seconds: () => 15,
  });
  return card(`Account of ${name}`, null, months.node);
}

/** @param {AbortSignal} leaving */
function balancesCard(leaving) {
  const pages = pager(() => list.reload());
  const list = live(leaving, {
    /** @returns {Promise<Api.Page<Api.Balance>>} */
    load: (signal) => call("balances", { query: { after: pages.after() }, signal }),
    draw: ({ items, next }) => [
      items.length === 0
        ? empty(
            "The market has no sites or tenants yet.",
            "Its admin adds them with spillway ledger.",
          )
        : table("stacked", items, ({ name }) => name, [
            {
              title: "Account",
              class: "wide",
              cell: ({ name, role }) =>
                h("a", { class: "name", href: withQuery("#/billing", { [role]: name }) }, name),
            },
            { title: "Role", cell: ({ role }) => capitalized(role) },
            {
              title: `Balance, ${market.currency}`,
              class: "number",
              cell: ({ available }) => amount(available),
            },
            { title: "Held", class: "number", cell: ({ held }) => amount(held) },
            { title: "Unpaid", class: "number", cell: ({ unpaid }) => amount(unpaid) },
            items.some(({ owed }) => owed) && {
              title: "Owed",
              class: "number",
              cell: ({ owed }) => amount(owed ?? "0.000000"),
            },
          ]),
      pages.buttons(next),
    ],
    seconds: () => 15,
  });
  return card("Accounts", null, list.node);
}

/** @param {import("./main.js").Visit} visit */
export function billingPage({ viewer, query, signal }) {
  const top = heading(
    "Billing",
    "A closed month never changes. What comes late is in the next, as a correction.",
  );
  if (viewer.scope !== "market")
    return [
      top,
      statementsCard(viewer, signal),
      accountCard(viewer.name, viewer.scope, signal),
      viewer.party.role === "tenant" && membersCard(signal),
    ];
  const role = query.has("site") ? "site" : "tenant";
  const name = query.get(role);
  if (!name) return [top, statementsCard(viewer, signal), balancesCard(signal)];
  return [
    h("a", { class: "back", href: "#/billing" }, "‹ All accounts"),
    top,
    accountCard(name, role, signal),
  ];
}
