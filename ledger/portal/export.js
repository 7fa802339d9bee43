// Downloads usage records. The ledger writes the text, so it is what the command line prints.
import { call, Refusal } from "./api.js";
import { h, patch } from "./dom.js";
import { downloads } from "./download.js";
import { card, command, select } from "./widgets.js";
import { month, period } from "./wording.js";

const monthsOffered = 120;

export function monthOptions() {
  const periods = Array.from({ length: monthsOffered }, (_, ago) => period(ago));
  return [["", "All months"], ...periods.map((each) => [each, month(each)])];
}

/** @param {import("./api.js").Query} query @param {AbortSignal} signal */
export async function* exportPieces(query, signal) {
  /** @type {string | null} */
  let after = "";
  while (after !== null) {
    /** @type {Api.Page<string>} */
    const { items, next } = await call("usage", { query: { ...query, after }, signal });
    // The first item is the format's header.
    if (after === "" && items.length === 1 && next === null) {
      throw new Refusal({
        reason: "not_found",
        cause: "no usage record matches",
        fix: "choose another month",
      });
    }
    yield items.join("");
    after = next;
  }
}

/** @param {import("./session.js").Viewer} viewer @param {AbortSignal} leaving */
export function exportCard({ scope }, leaving) {
  const saving = downloads(leaving);
  const nameField = () =>
    h("input", {
      placeholder: "All",
      pattern: "[\\w\\-]+",
      title: "Its name on the market",
      autocapitalize: "none",
    });
  const [site, tenant] = [nameField(), nameField()];
  const months = select(monthOptions(), {});
  const format = select(
    [
      ["csv", "CSV"],
      ["excel", "CSV for Excel"],
      ["focus", "FOCUS 1.2"],
      ["jws", "Signed records (JWS)"],
    ],
    {},
  );
  const equivalent = h("footer", { class: "quiet" });

  const isForExcel = () => format.value === "excel";
  const selection = () => ({
    period: months.value,
    site: site.value,
    tenant: tenant.value,
    format: isForExcel() ? "csv" : format.value,
  });

  function input() {
    const words = Object.entries(selection()).flatMap(([name, value]) =>
      /^[\w-]+$/.test(value) ? [`--${name}`, value] : [],
    );
    const line = ["spillway usage export", ...words, ...(isForExcel() ? ["--excel"] : [])].join(
      " ",
    );
    patch(equivalent, "The same bytes: ", command(line));
  }

  /** @param {SubmitEvent} event */
  function submit(event) {
    event.preventDefault();
    const query = selection();
    const mark = isForExcel() ? "\ufeff" : "";
    const stem = [
      query.format === "focus" ? "focus" : "usage",
      query.site,
      query.tenant,
      query.period,
    ]
      .filter(Boolean)
      .join("-");
    saving.start(`${stem}.${query.format === "jws" ? "jws" : "csv"}`, async function* (signal) {
      yield mark;
      yield* exportPieces(query, signal);
    });
  }

  /** @param {string} label @param {HTMLElement} control */
  function field(label, control) {
    control.id = `export-${label}`;
    return h("div", {}, h("label", { for: control.id, class: "field-name" }, label), control);
  }
  const form = h(
    "form",
    { class: "fields padded", on: { input, submit } },
    field("Month", months),
    scope !== "site" && field("Site", site),
    scope !== "tenant" && field("Tenant", tenant),
    field("Format", format),
    h("button", { class: "button primary", type: "submit" }, "Download"),
  );
  input();
  return card("Download usage", null, form, saving.node, equivalent);
}
