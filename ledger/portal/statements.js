// The signed monthly statements, and the invoices that they carry.
/** @import { Viewer } from "./session.js" */
import { call, payloadOf, withQuery } from "./api.js";
import { h } from "./dom.js";
import { downloads, piecesOf, save } from "./download.js";
import { live } from "./live.js";
import { fromCents, micros, percent, trimmed } from "./money.js";
import { market } from "./session.js";
import { attempt, button, card, command, empty, monthSelect, pager, table } from "./widgets.js";
import { count, month, period, printable } from "./wording.js";

/** @typedef {Api.Statement & {signed: string}} Signed */

/** @param {Signed} statement @param {Api.Invoice} [invoice] */
function sheetLink({ site, seq, number }, invoice) {
  const href = withQuery("portal/sheet.html", { site, seq, invoice: invoice?.seq });
  return h(
    "a",
    { class: "name", href, target: "_blank", title: "Open it, to read or print" },
    printable(invoice?.number ?? number),
  );
}

/** @param {string} label @param {string} number @param {() => unknown} click */
const fileButton = (label, number, click) =>
  button(label, click, { class: "link", "aria-label": `${label}: ${number}` });

/** @param {Signed} statement @param {Api.Invoice} [invoice] */
function htmlButton(statement, invoice) {
  const { number } = invoice ?? statement;
  async function download() {
    /** @type {{html: string}} */
    const { html } = await call(`statements/${statement.site}/${statement.seq}`, {
      query: { invoice: invoice?.seq },
    });
    save(`${number}.html`, [html]);
  }
  return fileButton("HTML", number, () => attempt(download()));
}

/** @param {Viewer} viewer @param {Signed} statement */
function otherParty({ scope }, { site, tenant, payer }) {
  if (scope === "tenant") return site;
  return tenant ? printable(payer.name) : "All tenants";
}

/**
 * Pages through the statements of a month that the user chooses.
 * @param {string} noun @param {Viewer} viewer @param {AbortSignal} leaving
 * @param {(statements: Signed[]) => Node | false} draw False if they have nothing to show.
 */
function statementList(noun, { party }, leaving, draw) {
  const pages = pager(() => list.reload());
  const months = monthSelect("All months", `Month of the ${noun}s`, () => {
    pages.reset();
    list.reload();
  });
  /** @param {string | null} next */
  function nothing(next) {
    if (next !== null || pages.after()) return empty(`There is no ${noun} on this page.`);
    return empty(
      months.value
        ? `There is no ${noun} for ${month(months.value)}.`
        : `There are no ${noun}s yet.`,
      "A site signs them when it closes a month.",
      party.role === "site" && command(`sudo spillway site close ${period(1)}`),
    );
  }
  const list = live(leaving, {
    /** @returns {Promise<Api.Page<string>>} */
    load: (signal) =>
      call("statements", { query: { period: months.value, after: pages.after() }, signal }),
    draw: ({ items, next }) => [
      draw(items.map((signed) => ({ ...payloadOf(signed), signed }))) || nothing(next),
      pages.buttons(next),
    ],
    seconds: () => 60,
  });
  return { months, node: list.node };
}

/** @param {Viewer} viewer @param {AbortSignal} leaving */
export function statementsCard(viewer, leaving) {
  const saving = downloads(leaving);

  /** @param {Signed} statement */
  function files(statement) {
    const { number, site, tenant, signed } = statement;
    const query = { site, tenant, period: statement.period, format: "jws" };
    return h(
      "span",
      { class: "links" },
      htmlButton(statement),
      fileButton("Signed", number, () => save(`${number}.jws`, [`${signed}\n`])),
      statement.records > 0 &&
        fileButton("Records", number, () =>
          saving.start(`${number}-records.jws`, (signal) => piecesOf("usage", query, signal)),
        ),
    );
  }

  /** @param {Signed[]} statements */
  const rows = (statements) =>
    statements.length > 0 &&
    table("stacked", statements, ({ site, seq }) => `${site} ${seq}`, [
      { title: "Statement", class: "wide", cell: (each) => sheetLink(each) },
      { title: "Month", cell: (each) => month(each.period) },
      {
        title: viewer.scope === "tenant" ? "Site" : "Payer",
        class: "spare wraps",
        cell: (each) => otherParty(viewer, each),
      },
      { title: "Records", class: "number spare", cell: ({ records }) => count(records) },
      {
        title: `Total, ${market.currency}`,
        class: "number",
        cell: ({ total, rounding }) => h("b", {}, trimmed(micros(total) + micros(rounding))),
      },
      { title: "Download", class: "number", cell: files },
    ]);

  const { months, node } = statementList("statement", viewer, leaving, rows);
  return card("Statements", months, saving.node, node);
}

/** @param {Api.Invoice} invoice */
function kindOf({ amount, corrects, corrects_invoice }) {
  const corrected = corrects_invoice ?? corrects;
  const kind = micros(amount) < 0n ? "Credit note" : "Invoice";
  return corrected ? `${kind} for ${printable(corrected)}` : kind;
}

/** @param {Viewer} viewer @param {AbortSignal} leaving */
export function invoicesCard(viewer, leaving) {
  /** @param {number} cents */
  const figure = (cents) => trimmed(fromCents(cents));

  /** @param {Signed[]} statements */
  function rows(statements) {
    const invoices = statements.flatMap((statement) =>
      (statement.invoices ?? []).map((invoice) => ({ ...invoice, statement })).reverse(),
    );
    return (
      invoices.length > 0 &&
      table("stacked", invoices, ({ statement, seq }) => `${statement.site} ${seq}`, [
        {
          title: "Number",
          class: "wide",
          cell: (each) => [sheetLink(each.statement, each), h("small", {}, kindOf(each))],
        },
        { title: "Month", cell: ({ statement }) => month(statement.period) },
        {
          title: viewer.scope === "tenant" ? "Site" : "Payer",
          class: "wraps",
          cell: ({ statement }) => otherParty(viewer, statement),
        },
        { title: "Net", class: "number", cell: ({ net_cents }) => figure(net_cents) },
        {
          title: "Tax",
          class: "number",
          cell: ({ tax, tax_cents }) =>
            tax ? `${figure(tax_cents)} at ${percent(tax.percent)}` : "No rate set",
        },
        {
          title: `Gross, ${market.currency}`,
          class: "number",
          cell: ({ gross_cents }) => h("b", {}, figure(gross_cents)),
        },
        { title: "Download", class: "number", cell: (each) => htmlButton(each.statement, each) },
      ])
    );
  }

  const { months, node } = statementList("invoice", viewer, leaving, rows);
  return card("Invoices", months, node);
}
