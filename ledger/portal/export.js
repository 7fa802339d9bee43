// Downloads usage records. The ledger writes the text, so it is what the command line prints.
import { h, patch } from "./dom.js";
import { downloads, piecesOf } from "./download.js";
import { noRecords, saveEvidence } from "./evidence.js";
import { attempt, card, command, monthSelect, select } from "./widgets.js";

/** @type {Record<string, {title: string, format: string, excel?: 1}>} */
const forms = {
  csv: { title: "CSV", format: "csv" },
  excel: { title: "CSV for Excel", format: "csv", excel: 1 },
  focus: { title: "FOCUS 1.2", format: "focus" },
  "focus-excel": { title: "FOCUS for Excel", format: "focus", excel: 1 },
  jws: { title: "Signed records", format: "jws" },
};

/** @param {import("./api.js").Query} query @param {boolean} withPayments @param {AbortSignal} signal */
async function* tablePieces(query, withPayments, signal) {
  const { tenant: name, period, format, excel } = query;
  const parts = [piecesOf("usage", query, signal)];
  if (withPayments) parts.push(piecesOf("payments", { name, period, format, excel }, signal));
  if (excel) yield "\ufeff";
  let lines = 0;
  for (const part of parts) {
    for await (const piece of part) {
      lines += piece.split("\n", 3).length - 1;
      yield piece;
    }
  }
  if (lines < 2) throw noRecords(); // The first is the header.
}

/** @param {import("./session.js").Viewer} viewer @param {AbortSignal} leaving */
export function exportCard({ scope, name }, leaving) {
  const saving = downloads(leaving);
  const nameField = () =>
    h("input", {
      placeholder: "All",
      pattern: "[\\w\\-]+",
      title: "Its name on the market",
      autocapitalize: "none",
    });
  const [site, tenant] = [nameField(), nameField()];
  const months = monthSelect("All months");
  const form = select(
    Object.entries(forms).map(([value, { title }]) => [value, title]),
    {},
  );
  const checks = h("div", { class: "checks padded optional", role: "status" });
  const equivalent = h("footer", { class: "quiet" });

  const selection = () => ({ period: months.value, site: site.value, tenant: tenant.value });
  const isOfAllSites = () => scope !== "site" && !site.value;

  function input() {
    const { format, excel } = forms[form.value];
    const isSplit = format === "jws" && isOfAllSites();
    const options = { ...selection(), site: isSplit ? "SITE" : site.value, format };
    const words = Object.entries(options).flatMap(([option, value]) =>
      /^[\w-]+$/.test(value) ? [`--${option}`, value] : [],
    );
    const line = ["spillway usage export", ...words, ...(excel ? ["--excel"] : [])].join(" ");
    const lead = isSplit ? "A file for each site, with the same bytes: " : "The same bytes: ";
    patch(equivalent, lead, command(line));
  }

  async function saveSigned() {
    const chosen = { ...selection(), tenant: scope === "tenant" ? name : tenant.value };
    const lines = [];
    for await (const line of saveEvidence(chosen, saving, leaving)) {
      lines.push(command(line));
      patch(checks, "To verify what was saved, take each site's key from the site itself:", lines);
    }
  }

  /** @param {SubmitEvent} event */
  function submit(event) {
    event.preventDefault();
    patch(checks);
    const { format, excel } = forms[form.value];
    if (format === "jws") return attempt(saveSigned());
    const query = { ...selection(), format, excel };
    const stem = [format === "focus" ? "focus" : "usage", query.site, query.tenant, query.period];
    // Deposits belong to no site.
    const withPayments = format === "focus" && isOfAllSites();
    return saving.start(`${stem.filter(Boolean).join("-")}.csv`, (signal) =>
      tablePieces(query, withPayments, signal),
    );
  }

  /** @param {string} label @param {HTMLElement} control */
  function field(label, control) {
    control.id = `export-${label}`;
    return h("div", {}, h("label", { for: control.id, class: "field-name" }, label), control);
  }
  const fields = h(
    "form",
    { class: "fields padded", on: { input, submit } },
    field("Month", months),
    scope !== "site" && field("Site", site),
    scope !== "tenant" && field("Tenant", tenant),
    field("Format", form),
    h("button", { class: "button primary", type: "submit" }, "Download"),
  );
  input();
  return card("Download usage", null, fields, saving.node, checks, equivalent);
}
