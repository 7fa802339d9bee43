// Verifies usage records with jose, which shares no code with Spillway, and prints their number.
// The end-to-end tests give it the records of real jobs.
//
//   node verify-usage.mjs USAGE.jws SITE.pub
import assert from "node:assert/strict";
import { createHash, webcrypto } from "node:crypto";
import { readFileSync } from "node:fs";
import { compactVerify, importSPKI } from "jose";

globalThis.crypto ??= webcrypto; // Debian 12 has Node 18.

const [usage, pem] = process.argv.slice(2).map((file) => readFileSync(file, "utf8"));
const key = await importSPKI(pem, "EdDSA");
const lines = usage.trim().split("\n");
let previous = "";
for (const [index, line] of lines.entries()) {
  const { payload, protectedHeader } = await compactVerify(line, key, { algorithms: ["EdDSA"] });
  const record = JSON.parse(Buffer.from(payload));
  assert.equal(protectedHeader.typ, "spillway-usage+jws");
  assert.deepEqual([record.seq, record.prev], [index + 1, previous]);
  previous = createHash("sha256").update(line).digest("hex");
}
console.log(lines.length);
