// The signed monthly statements.
import { call, fromBase64url, parseJson } from "./api.js";
import { h } from "./dom.js";
import { downloads, linkTo, save } from "./download.js";
import { exportPieces, monthOptions } from "./export.js";
import { live } from "./live.js";
import { micros, trimmed } from "./money.js";
import { market } from "./session.js";
import { attempt, button, card, command, empty, pager, select, table } from "./widgets.js";
import { count, month, period, printable } from "./wording.js";

/** @typedef {Api.Statement & {signed: string}} Signed */

/** @param {Signed} statement */
async function pageOf({ site, seq }) {
  /** @type {{html: string}} */
  const { html } = await call(`statements/${site}/${seq}`);
  return html;
}

/** The tab inherits our content policy, which names the page's style by its hash. @param {Signed} statement */
async function open(statement) {
  const tab = window.open(); // At once, or the browser takes it for a pop-up.
  try {
    const html = await pageOf(statement);
    if (tab) tab.location.replace(linkTo(new Blob([html], { type: "text/html" })));
    else save(`${statement.number}.html`, [html]);
  } catch (error) {
    tab?.close();
    throw error;
  }
}

/** @param {import("./session.js").Viewer} viewer @param {AbortSignal} leaving */
export function statementsCard({ scope, party }, leaving) {
  const saving = downloads(leaving);
  const pages = pager(() => list.reload());
  const change = () => {
    pages.reset();
    list.reload();
  };
  const months = select(monthOptions(), {
    "aria-label": "Month of the statements",
    on: { change },
  });

  /** @param {Signed} statement */
  function files(statement) {
    const { number, site, tenant, signed } = statement;
    const query = { site, tenant, period: statement.period, format: "jws" };
    /** @param {string} label @param {() => unknown} click */
    const file = (label, click) =>
      button(label, click, { class: "link", "aria-label": `${label}: ${number}` });
    return h(
      "span",
      { class: "links" },
      file("HTML", () => attempt(pageOf(statement).then((html) => save(`${number}.html`, [html])))),
      file("Signed", () => save(`${number}.jws`, [`${signed}\n`])),
      statement.records > 0 &&
        file("Records", () =>
          saving.start(`${number}-records.jws`, (signal) => exportPieces(query, signal)),
        ),
    );
  }

  /** @param {Signed[]} statements */
  const rows = (statements) =>
    table("stacked", statements, ({ site, seq }) => `${site} ${seq}`, [
      {
        title: "Statement",
        class: "wide",
        cell: (each) =>
          button(printable(each.number), () => attempt(open(each)), {
            class: "link name",
            title: "Open it, to read or print",
          }),
      },
      { title: "Month", cell: (each) => month(each.period) },
      scope === "tenant"
        ? { title: "Site", class: "spare", cell: ({ site }) => site }
        : {
            title: "Payer",
            class: "spare wraps",
            cell: ({ tenant, payer }) => (tenant ? printable(payer.name) : "All tenants"),
          },
      { title: "Records", class: "number spare", cell: ({ records }) => count(records) },
      {
        title: `Total, ${market.currency}`,
        class: "number",
        cell: ({ total, rounding }) => h("b", {}, trimmed(micros(total) + micros(rounding))),
      },
      { title: "Download", class: "number", cell: files },
    ]);

  const list = live(leaving, {
    /** @returns {Promise<Api.Page<string>>} */
    load: (signal) =>
      call("statements", { query: { period: months.value, after: pages.after() }, signal }),
    draw: ({ items, next }) => [
      items.length > 0
        ? rows(
            items.map((signed) => ({ ...parseJson(fromBase64url(signed.split(".")[1])), signed })),
          )
        : empty(
            months.value
              ? `There is no statement for ${month(months.value)}.`
              : "There are no statements yet.",
            "A site signs them when it closes a month.",
            party.role === "site" && command(`sudo spillway site close ${period(1)}`),
          ),
      pages.buttons(next),
    ],
    seconds: () => 60,
  });
  return card("Statements", months, saving.node, list.node);
}
