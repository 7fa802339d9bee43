// The page for accountants, and the accounts month by month.
import { call, withQuery } from "./api.js";
import { billingDetailsCard } from "./billing_details.js";
import { h } from "./dom.js";
import { live } from "./live.js";
import { membersCard } from "./members.js";
import { monthlyUseCard } from "./monthly_use.js";
import { paymentsCard } from "./payments.js";
import { market } from "./session.js";
import { invoicesCard, statementsCard } from "./statements.js";
import { amount, card, empty, heading, pager, table } from "./widgets.js";
import { capitalized, month } from "./wording.js";

/** @param {string} name @param {string} role @param {AbortSignal} leaving */
function accountCard(name, role, leaving) {
  /** @param {string} title @param {keyof Api.MonthlyAccount} field */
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
        rows.some(({ unpaid }) => unpaid) && column("Unpaid", "unpaid"),
        column("Billed", "billed"),
      ]),
      h(
        "footer",
        { class: "quiet" },
        `In ${market.currency}. ${rule} Billed = charges − credits + unpaid use, as on the statements.`,
      ),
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

/** @param {string} name @param {"site" | "tenant"} role @param {AbortSignal} leaving */
function partyCards(name, role, leaving) {
  // The market's own account has fees, and no use.
  const isParty = !name.startsWith("@");
  return [
    isParty && monthlyUseCard({ [role]: name }, leaving),
    accountCard(name, role, leaving),
    paymentsCard(name, leaving),
    isParty && role === "tenant" && billingDetailsCard(name, leaving),
  ];
}

/** @param {import("./main.js").Visit} visit */
export function billingPage({ viewer, query, signal }) {
  const top = heading(
    "Billing",
    "A closed month never changes. What comes late is in the next, as a correction.",
  );
  const documents = () => [invoicesCard(viewer, signal), statementsCard(viewer, signal)];
  if (viewer.scope !== "market")
    return [
      top,
      documents(),
      partyCards(viewer.name, viewer.scope, signal),
      viewer.party.role === "tenant" && membersCard(signal),
    ];
  const role = query.has("site") ? "site" : "tenant";
  const name = query.get(role);
  if (!name)
    return [
      top,
      documents(),
      monthlyUseCard({}, signal),
      balancesCard(signal),
      paymentsCard("", signal),
    ];
  return [
    h("a", { class: "back", href: "#/billing" }, "‹ All accounts"),
    top,
    partyCards(name, role, signal),
  ];
}
