// For those who read the whole market: its parties, and each act of its admin.
import { call, withQuery } from "./api.js";
import { h } from "./dom.js";
import { live } from "./live.js";
import { market } from "./session.js";
import { amount, badge, card, empty, heading, pager, table, timeAgo } from "./widgets.js";
import { capitalized, count, moment, printable } from "./wording.js";

/**
 * @template Row
 * @param {string} title @param {string} path @param {AbortSignal} leaving
 * @param {(rows: Row[]) => Node} draw @param {string} nothing
 */
function listCard(title, path, leaving, draw, nothing) {
  const pages = pager(() => list.reload());
  const list = live(leaving, {
    /** @returns {Promise<Api.Page<Row>>} */
    load: (signal) => call(path, { query: { after: pages.after() }, signal }),
    draw: ({ items, next }) => [
      items.length > 0 ? draw(items) : empty(nothing),
      pages.buttons(next),
    ],
    seconds: () => 15,
  });
  return card(title, null, list.node);
}

/** @param {Api.Standing} party */
function nameCell({ name, role, balance, suspension }) {
  return [
    balance
      ? h("a", { class: "name", href: withQuery("#/billing", { [role]: name }) }, name)
      : h("b", { class: "name" }, name),
    suspension && h("small", { class: "name" }, printable(suspension)),
  ];
}

/** @param {Api.Standing} party */
function standing({ revoked, suspension }) {
  if (revoked) return badge("Key revoked", "bad");
  return suspension ? badge("Suspended", "warn") : badge("Active", "good");
}

/** @param {Api.Standing[]} parties */
const partiesTable = (parties) =>
  table("stacked", parties, ({ name }) => name, [
    { title: "Party", class: "wide", cell: nameCell },
    { title: "Role", cell: ({ role, reads }) => capitalized(role) + (reads ? ` of ${reads}` : "") },
    { title: "State", cell: standing },
    {
      title: "Last contact",
      cell: (each) => (each.last_contact ? timeAgo(each.last_contact) : "–"),
    },
    {
      title: "Open jobs",
      class: "number",
      cell: ({ balance, open_jobs }) => (balance ? count(open_jobs) : "–"),
    },
    {
      title: `Balance, ${market.currency}`,
      class: "number",
      cell: ({ balance }) => amount(balance?.available ?? null),
    },
  ]);

/** @param {Api.AdminAct[]} acts */
const auditTable = (acts) =>
  table("stacked", acts, ({ number }) => String(number), [
    { title: "Act", cell: ({ number, act }) => h("b", {}, `${number}. ${act}`) },
    { title: "When", cell: ({ at }) => moment(at) },
    { title: "Subject", cell: ({ subject }) => printable(subject) },
    { title: "Detail", class: "wraps", cell: ({ detail }) => printable(detail) },
  ]);

/** @param {import("./main.js").Visit} visit */
export const oversightPage = ({ signal }) => [
  heading("Market", "Who takes part, and each act of the admin, the oldest first."),
  listCard("Parties", "parties", signal, partiesTable, "The market has no sites or tenants yet."),
  listCard("Audit log", "audit", signal, auditTable, "The admin has done nothing yet."),
];
