// Saves signed records as `spillway usage verify` takes them: a file for each site, and for a
// single month also the site's proof of where that month ends.
import { call, pagesOf, payloadOf, Refusal } from "./api.js";
import { save } from "./download.js";

/** @typedef {{site: string, tenant: string, period: string}} Selection */
/** @typedef {{kind: string, signed: string, options: string[], lastSeq: number}} Proof */

/** @param {Selection} query @param {AbortSignal} signal @returns {Promise<Proof>} */
async function statementOf(query, signal) {
  for await (const items of pagesOf("statements", query, signal)) {
    const signed = items.find((each) => payloadOf(each).tenant === query.tenant);
    if (signed) return { kind: "statement", signed, options: [], lastSeq: Infinity };
  }
  throw new Refusal({
    reason: "not_found",
    cause: `the ledger has no statement of ${query.site} for these records`,
    fix: "choose all months, or try again later",
  });
}

/** @param {Selection} query @param {AbortSignal} signal @returns {Promise<Proof>} */
async function headOf({ site, tenant, period }, signal) {
  /** @type {{head: string}} */
  const { head } = await call("usage/head", { query: { site, tenant }, signal });
  const lastSeq = payloadOf(head).last_seq;
  return { kind: "head", signed: head, options: ["--period", period], lastSeq };
}

/** Records that came after the head would not verify with it. @param {Selection} query @param {number} lastSeq @param {AbortSignal} signal */
async function* recordsUpTo(query, lastSeq, signal) {
  for await (const items of pagesOf("usage", query, signal)) {
    const covered =
      lastSeq === Infinity ? items : items.filter((each) => payloadOf(each).seq <= lastSeq);
    yield covered.map((each) => `${each}\n`).join("");
  }
}

/**
 * Yields the command that verifies each site's files, once they are saved.
 * @param {Selection} selection @param {ReturnType<typeof import("./download.js").downloads>} saving
 * @param {AbortSignal} signal
 */
export async function* saveEvidence(selection, saving, signal) {
  /** @type {Api.Chain[]} */
  const chains = await call("chains", { signal });
  let hasAny = false;
  for (const { site, closed_through } of chains) {
    if (selection.site && selection.site !== site) continue;
    const query = { ...selection, site };
    /** @type {Api.Page<string>} */
    const { items, next } = await call("usage", { query, signal });
    if (items.length === 0 && next === null) continue;
    hasAny = true;
    const proofOf = query.period <= closed_through ? statementOf : headOf;
    const proof = query.period ? await proofOf(query, signal) : null;
    const stem = ["usage", site, query.tenant, query.period].filter(Boolean).join("-");
    const lastSeq = proof?.lastSeq ?? Infinity;
    if (!(await saving.start(`${stem}.jws`, (stop) => recordsUpTo(query, lastSeq, stop)))) return;
    const words = ["spillway usage verify", `${stem}.jws`, "--key", `${site}.key.pub`];
    if (proof) {
      const name = `${stem}-${proof.kind}.jws`;
      save(name, [`${proof.signed}\n`]);
      words.push(`--${proof.kind}`, name, ...proof.options);
    }
    yield words.join(" ");
  }
  if (!hasAny) throw noRecords();
}

export const noRecords = () =>
  new Refusal({
    reason: "not_found",
    cause: "no usage record matches",
    fix: "choose another month",
  });
