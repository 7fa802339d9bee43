// Runs the real ledger and calls it as docs/market/api.md says, with none of our client code.
import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { createHash, generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { CompactSign } from "jose";

export const checkout = fileURLToPath(new URL("../..", import.meta.url));
const program = resolve(checkout, process.env.SPILLWAY_BUILD ?? "build", "bin/spillway-ledger");

export const sha256 = (text) => createHash("sha256").update(text).digest("hex");
export const base64url = (text) => Buffer.from(text).toString("base64url");
export const timeIn = (seconds) =>
  new Date(Date.now() + seconds * 1000).toISOString().replace(/\.\d+/, "");

export function newKey() {
  const pair = generateKeyPairSync("ed25519");
  return { ...pair, id: pair.publicKey.export({ format: "jwk" }).x };
}

export const keys = Object.fromEntries(
  ["admin", "site", "tenant", "next", "member"].map((role) => [role, newKey()]),
);

export function sign(role, type, payload) {
  return new CompactSign(Buffer.from(JSON.stringify(payload)))
    .setProtectedHeader({ alg: "EdDSA", typ: `spillway-${type}+jws`, kid: keys[role].id })
    .sign(keys[role].privateKey);
}

export const prices = { cpu_hour: "60", memory_gib_hour: "0", gpu_hour: { a100: "1.5" } };
const memory = { mib: 100, per: "cpu" };
const shape = { count: 1, cpus: 8, core_cpus: 1, memory_mib: 8000, features: ["fast"] };
const batch = { name: "batch", default: true, prices, max_nodes: 1, max_minutes: 60 };
export const offering = {
  v: 1,
  site: "hilltop",
  currency: "USD",
  max_array_size: 100,
  partitions: [
    {
      ...batch,
      default_minutes: 1,
      default_memory: memory,
      shapes: [{ ...shape, gpus: { a100: 2 } }],
    },
  ],
};

export class Ledger {
  // Sees each exchange: { method, target, call, body, response, answer }.
  observe = () => {};
  env = process.env;

  constructor(test) {
    this.folder = mkdtempSync(join(tmpdir(), "spillway-"));
    this.data = join(this.folder, "data");
    const adminKey = join(this.folder, "admin.pub");
    writeFileSync(adminKey, keys.admin.publicKey.export({ type: "spki", format: "pem" }));
    this.serving = ["--admin-key", adminKey, "--listen", "127.0.0.1:0"];
    test.after(async () => {
      await this.stop("SIGKILL");
      rmSync(this.folder, { recursive: true });
    });
  }

  // For a command that ends by itself.
  run(...options) {
    return spawnSync(program, ["--data", this.data, ...options], {
      encoding: "utf8",
      timeout: 60_000,
    });
  }

  async start(...options) {
    this.process = spawn(program, ["--data", this.data, ...this.serving, ...options], {
      env: this.env,
    });
    const lines = createInterface(this.process.stderr);
    const [line] = await once(lines, "line");
    this.url = line.match(/listening on (\S+)/)?.[1];
    assert.ok(this.url, line);
  }

  async stop(signal = "SIGTERM") {
    if (this.process?.kill(signal)) await once(this.process, "exit");
    return this.process?.exitCode;
  }

  async info() {
    return (await fetch(`${this.url}/v1/info`)).json();
  }

  async signedCall(role, method, target, text) {
    const { epoch, uptime_ms } = await this.info();
    const signed = { method, target, body_sha256: sha256(text ?? "") };
    const call = { v: 1, ...signed, nonce: randomUUID(), epoch, uptime_ms };
    const headers = role ? { authorization: `Spillway ${await sign(role, "call", call)}` } : {};
    return { call, headers };
  }

  // `role` is null for an unsigned call. Returns the answer, which must have that status.
  async call(role, method, target, body, status = 200) {
    const text = typeof body === "object" ? JSON.stringify(body) : body;
    const { call, headers } = await this.signedCall(role, method, target, text);
    const response = await fetch(this.url + target, { method, headers, body: text });
    const isJson = response.headers.get("content-type").endsWith("json");
    const answer = await (isJson ? response.json() : response.text());
    assert.equal(response.status, status, JSON.stringify(answer));
    this.observe({ method, target, call, body, response, answer });
    return answer;
  }

  // The site hilltop with its offering, and the tenant acme with 100.
  async openMarket() {
    for (const [role, name] of Object.entries({ site: "hilltop", tenant: "acme" })) {
      await this.call("admin", "POST", "/v1/parties", { role, name, key: keys[role].id });
    }
    await this.credit("first");
    await this.call("site", "PUT", "/v1/site/offering", offering);
  }

  credit(reference, status) {
    const credit = { tenant: "acme", amount: "100", reference };
    return this.call("admin", "POST", "/v1/credits", credit, status);
  }

  async available() {
    return Number((await this.call("tenant", "GET", "/v1/balance")).available);
  }

  // With a ceiling of 10.
  async request(request_id, more = {}) {
    const script = base64url("#!/bin/sh\ntrue\n");
    return {
      v: 1,
      ledger: (await this.info()).id,
      site: "hilltop",
      tenant: "acme",
      request_id,
      expires_at: timeIn(3600),
      spec: { partition: "batch", script, resources: { minutes: 1, memory }, ...more },
      prices,
      currency: "USD",
      ceiling: "10",
    };
  }

  async post(request) {
    const signed_request = await sign("tenant", "request", request);
    return this.call("tenant", "POST", "/v1/jobs", { signed_request });
  }
}
