// Runs the command that the portal has shown, beside the files that it has saved.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const checkout = fileURLToPath(new URL("../..", import.meta.url));
const client = resolve(checkout, process.env.SPILLWAY_BUILD ?? "build", "bin/spillway");

export function verified(command, files) {
  const [program, ...words] = command.split(" ");
  assert.deepEqual([program, ...words.slice(0, 2)], ["spillway", "usage", "verify"]);
  const cwd = mkdtempSync(join(tmpdir(), "spillway-"));
  try {
    for (const [name, bytes] of Object.entries(files)) writeFileSync(join(cwd, name), bytes);
    return JSON.parse(execFileSync(client, [...words, "--json"], { cwd, encoding: "utf8" }));
  } finally {
    rmSync(cwd, { recursive: true });
  }
}
