// What a tenant has said of itself for its invoices.
import { call, payloadOf } from "./api.js";
import { h } from "./dom.js";
import { live } from "./live.js";
import { card, command, empty, facts } from "./widgets.js";
import { printable } from "./wording.js";

/** @param {Api.LegalEntity} payer */
function payerFacts({ name, address = "", country = "", tax_id = "", order = "" }) {
  return facts([
    ["Legal name", printable(name)],
    ["Address", address !== "" && address.split("\n").map((line) => h("div", {}, printable(line)))],
    ["Country", printable(country)],
    ["Tax ID", printable(tax_id)],
    ["Order or fund", printable(order)],
  ]);
}

/** @param {string} tenant @param {AbortSignal} leaving */
export function billingDetailsCard(tenant, leaving) {
  const details = live(leaving, {
    /** @returns {Promise<{details?: string}>} */
    load: (signal) => call(`billing-details/${encodeURIComponent(tenant)}`, { signal }),
    draw: ({ details }) =>
      details
        ? h("div", { class: "padded" }, payerFacts(payloadOf(details)))
        : empty(
            `${tenant} has given no details for its invoices.`,
            "The tenant's own key signs them.",
            command("spillway billing --name NAME --address TEXT --country CODE"),
          ),
    seconds: () => 60,
  });
  return card("Billing details", null, details.node);
}
