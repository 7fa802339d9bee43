// A verifier on jose, written from docs/finance/records.md with no code of Spillway. It prints
// the number of records. The end-to-end tests give it those of real jobs.
//
//   node verify-usage.mjs USAGE.jws SITE.pub [STATEMENT.jws]
import assert from "node:assert/strict";
import { createHash, createPublicKey, webcrypto } from "node:crypto";
import { readFileSync } from "node:fs";
import { compactVerify, decodeJwt, decodeProtectedHeader, importJWK } from "jose";

globalThis.crypto ??= webcrypto; // Debian 12 has Node 18.

const [usage, pem, statement] = process.argv.slice(2).map((file) => readFileSync(file, "utf8"));
const sha256 = (text) => createHash("sha256").update(text).digest("hex");
const micros = (amount) => BigInt(amount.replace(".", ""));

async function open(compact, type, x) {
  const key = await importJWK({ kty: "OKP", crv: "Ed25519", x }, "EdDSA");
  const { payload, protectedHeader } = await compactVerify(compact, key, { algorithms: ["EdDSA"] });
  assert.equal(protectedHeader.typ, `spillway-${type}+jws`);
  return JSON.parse(Buffer.from(payload));
}

async function keyAfter(start, compact) {
  let key = start;
  for (const handover of decodeJwt(compact).handovers ?? []) {
    if (decodeJwt(handover).from === key) key = (await open(handover, "handover", key)).to;
  }
  return key;
}

function cost(prices, ...parts) {
  let sum = 0n;
  for (const part of parts) {
    sum += BigInt(part.cpu_seconds ?? 0) * micros(prices.cpu_hour) * 1024n;
    sum += BigInt(part.memory_mib_seconds ?? 0) * micros(prices.memory_gib_hour);
    for (const [type, seconds] of Object.entries(part.gpu_seconds ?? {})) {
      sum += BigInt(seconds) * micros(prices.gpu_hour[type] ?? "0") * 1024n;
    }
  }
  return (sum + 1_843_200n) / 3_686_400n;
}

const first = createPublicKey(pem).export({ format: "jwk" }).x;
const stated =
  statement && (await open(statement.trim(), "statement", await keyAfter(first, statement.trim())));
const lines = usage.trim().split("\n");
let [key, previous, digest, total] = [first, "", "", 0n];
for (const [index, line] of lines.entries()) {
  key = await keyAfter(key, line);
  const record = await open(line, "usage", key);
  assert.deepEqual([record.seq, record.prev], [index + 1, previous]);
  previous = sha256(line);
  if (!record.credit) {
    const runTotal = cost(record.prices, record.earlier ?? {}, record);
    assert.equal(micros(record.run_total), runTotal);
    assert.equal(micros(record.amount), runTotal - cost(record.prices, record.earlier ?? {}));
  }
  if (record.amendment) {
    const signer = decodeProtectedHeader(record.amendment).kid;
    const terms = await open(record.amendment, "amendment", signer);
    for (const field of ["ledger", "site", "request", "prices", "ceiling"]) {
      assert.deepEqual(terms[field], record[field]);
    }
  }
  if (record.period === stated?.period && [record.tenant, ""].includes(stated.tenant)) {
    digest = sha256(digest + previous);
    total += micros(record.amount);
  }
}
if (stated) assert.deepEqual([digest, total], [stated.digest, micros(stated.total)]);
console.log(lines.length);
