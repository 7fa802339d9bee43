import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Ledger } from "./ledger.mjs";

async function market(context, ...options) {
  const ledger = new Ledger(context);
  await ledger.start(...options);
  await ledger.openMarket();
  return ledger;
}

function refuses(ledger, options, message) {
  const { status, stderr } = ledger.run(...options);
  assert.ok(status > 0, `exit status ${status}`);
  assert.match(stderr, message);
}

test("what was acknowledged survives kill -9, and SIGTERM is a clean stop", async (context) => {
  const ledger = await market(context);
  const job = await ledger.post(await ledger.request("one"));
  await ledger.stop("SIGKILL");
  await ledger.start();
  assert.deepEqual(await ledger.call("tenant", "GET", `/v1/jobs/${job.id}`), job);
  assert.equal(statSync(join(ledger.data, "ledger.db")).mode & 0o777, 0o600);
  assert.equal(await ledger.stop(), 0);
});

test("a start that would do harm is refused with its fix", async (context) => {
  const ledger = new Ledger(context);
  const { serving } = ledger;
  refuses(ledger, [...serving, "--currency", "eur"], /capital letters/);
  await ledger.start("--currency", "EUR");
  refuses(ledger, serving, /another process is using/);
  await ledger.stop();
  refuses(ledger, [...serving, "--currency", "USD"], /kept in EUR/);
  refuses(ledger, [...serving.slice(0, -1), "0.0.0.0:0"], /--behind-tls-proxy/);
  refuses(ledger, [...serving, "--site-timeout", "7"], /such as 90s/);
  refuses(ledger, [], /--listen/);
  await ledger.start();
  assert.equal((await ledger.info()).currency, "EUR");
});

test("a write that the disk refuses is 503, and the ledger recovers by itself", async (context) => {
  const ledger = await market(context);
  const limitFiles = (bytes) =>
    execFileSync("prlimit", [`--pid=${ledger.process.pid}`, `--fsize=${bytes}:`]);
  limitFiles(0);
  assert.equal((await ledger.credit("second", 503)).reason, "unavailable");
  assert.equal(await ledger.available(), 100);
  await ledger.call("site", "GET", "/v1/site/feed");
  limitFiles("unlimited");
  await ledger.credit("second");
  assert.equal(await ledger.available(), 200);
});

test("a site that stays away loses its jobs, and its tenant is repaid", async (context) => {
  const ledger = await market(context, "--site-timeout", "5s");
  const job = await ledger.post(await ledger.request("one"));
  await ledger.call("site", "GET", "/v1/site/feed");
  assert.equal((await ledger.call("tenant", "GET", `/v1/jobs/${job.id}?wait=60`)).state, "lost");
  assert.equal(await ledger.available(), 100);
});

test("an online backup restores over a newer, a damaged or no database", async (context) => {
  const ledger = await market(context);
  const backup = join(ledger.folder, "backup.db");
  const database = join(ledger.data, "ledger.db");
  assert.equal(ledger.run("--backup", backup).status, 0);
  refuses(ledger, ["--backup", backup], /exists/);
  refuses(ledger, ["--restore", backup], /another process is using/);

  for (const mishap of [
    () => {},
    () => writeFileSync(database, "damaged"),
    () => rmSync(database),
  ]) {
    await ledger.credit("after the backup");
    await ledger.stop("SIGKILL");
    mishap();
    assert.equal(ledger.run("--restore", backup).status, 0);
    await ledger.start();
    assert.equal(await ledger.available(), 100);
  }
  assert.equal(readFileSync(join(ledger.data, "replaced-2/ledger.db"), "utf8"), "damaged");
  await ledger.stop();
  ledger.data = join(ledger.data, "replaced-1");
  await ledger.start();
  assert.equal(await ledger.available(), 200);
});

test("a bad backup is refused, and the present books stay", async (context) => {
  const ledger = await market(context);
  await ledger.stop();
  const backup = join(ledger.folder, "backup.db");
  assert.equal(ledger.run("--backup", backup).status, 0);
  const sound = readFileSync(backup);
  for (const content of [
    "",
    "notes",
    sound.subarray(0, 8192),
    Buffer.from(sound).fill(7, 8192, 12288),
  ]) {
    writeFileSync(backup, content);
    refuses(ledger, ["--restore", backup], /backup\.db/);
  }
  await ledger.start();
  assert.equal(await ledger.available(), 100);
});
