import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { get as httpGet } from "node:http";
import { createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { Validator } from "@seriousme/openapi-schema-validator";
import Ajv from "ajv/dist/2020.js";
import { base64url, checkout, keys, Ledger, offering, prices, sign, timeIn } from "./ledger.mjs";

const api = JSON.parse(readFileSync(join(checkout, "ledger/openapi.json"), "utf8"));

// Strict, so that a misspelt keyword or type is an error.
const ajv = new Ajv({ strict: true, allowUnionTypes: true });
const asDefs = (schema) =>
  JSON.parse(JSON.stringify(schema).replaceAll("#/components/schemas/", "api#/$defs/"));
ajv.addSchema({ $id: "api", $defs: asDefs(api.components.schemas) });

function conform(value, schema) {
  assert.ok(ajv.validate(asDefs(schema), value), `${ajv.errorsText()}: ${JSON.stringify(value)}`);
}

const named = (name) => ({ $ref: `#/components/schemas/${name}` });
const resolved = (part) =>
  part.$ref
    ? part.$ref
        .split("/")
        .slice(1)
        .reduce((at, key) => at[key], api)
    : part;

// Holds one real exchange against the file, and returns its operation.
function check({ method, target, call, body, response, answer }) {
  const url = new URL(target, "http://localhost");
  const fits = (path) => new RegExp(`^${path.replace(/\{\w+\}/g, "[^/]+")}$`).test(url.pathname);
  const operation = api.paths[Object.keys(api.paths).find(fits)][method.toLowerCase()];
  const parameters = (operation.parameters ?? []).map((each) => resolved(each).name);
  for (const name of url.searchParams.keys()) assert.ok(parameters.includes(name), name);
  conform(call, named("Call"));
  if (body) conform(body, Object.values(operation.requestBody.content)[0].schema);
  const { content } = resolved(operation.responses[response.status] ?? operation.responses.default);
  conform(answer, content[response.headers.get("content-type")].schema);
  return operation;
}

function usageOf(job, ledger) {
  const chain = { seq: 1, prev: "", tenant_seq: 1, tenant_prev: "" };
  const run = { task: 1, run: 0, slurm_job_id: 7, start: timeIn(-60), end: timeIn(0), last: true };
  const used = { seconds: 60, cpu_seconds: 60, memory_mib_seconds: 6000, gpu_seconds: {} };
  const charge = { prices, amount: "1", run_total: "1" };
  return sign("site", "usage", {
    v: 1,
    ...job,
    ledger,
    job: job.id,
    ...chain,
    ...run,
    ...used,
    ...charge,
  });
}

async function closeTheMonth(ledger, report) {
  const post = (role, target, body) => ledger.call(role, "POST", target, body);
  const period = timeIn(0).slice(0, 7);
  const head = { v: 1, number: "n", ledger: "l", site: "hilltop", seq: 1, issued_at: timeIn(0) };
  const names = { issuer: { name: "Hilltop" }, payer: { name: "Acme" }, currency: "USD" };
  const span = { period, tenant: "acme", records: 0, first_seq: 0, last_seq: 0, last_hash: "" };
  const sums = { digest: "", lines: [], total: "0", rounding: "0", total_cents: 0 };
  const statement = await sign("site", "statement", { ...head, ...names, ...span, ...sums });
  await report(4, [{ number: 5, statement }]);
  const { id } = await ledger.call(null, "GET", "/v1/info");
  const payer = { v: 1, ledger: id, tenant: "acme", at: timeIn(0), name: "Acme", country: "NL" };
  const details = await sign("tenant", "billing", payer);
  await ledger.call("tenant", "PUT", "/v1/billing-details", { details });
  assert.deepEqual(await ledger.call("site", "GET", "/v1/billing-details/acme"), { details });
  for (const [role, target] of [
    ["site", "/v1/site/statements?after=0"],
    ["tenant", `/v1/statements?period=${period}&site=hilltop&tenant=acme`],
    ["tenant", "/v1/statements/hilltop/1"],
    ["tenant", "/v1/usage/daily?by=site&days=2"],
    ["tenant", "/v1/jobs?order=newest&state=open&limit=1"],
    ["site", "/v1/usage?format=focus"],
    ["site", "/v1/chains"],
    ["site", `/v1/usage/monthly?period=${period}`],
    ["admin", "/v1/payments"],
    ["tenant", "/v1/payments?format=focus&excel=1"],
    ["tenant", "/v1/jobs/1/task-counts"],
    ["tenant", "/v1/jobs/1/tasks?state=cancelled"],
    ["admin", "/v1/accounts?name=acme"],
  ]) {
    await ledger.call(role, "GET", target);
  }
  await post("admin", "/v1/refunds", { party: "acme", amount: "1", reference: "back" });
  await post("admin", "/v1/payouts", { party: "hilltop", amount: "1", reference: "out" });
  await post("admin", "/v1/reversals", { reference: "back" });
  await ledger.call("admin", "GET", "/v1/entries");
  await post(null, "/v1/sessions", await post("tenant", "/v1/logins", {}));
  await post("tenant", "/v1/logout");
  const change = { v: 1, from: keys.tenant.id, to: keys.next.id, at: timeIn(0) };
  await post(null, "/v1/handovers", { handover: await sign("tenant", "handover", change) });
  assert.equal((await ledger.call("next", "GET", "/v1/whoami")).name, "acme");
  await post("admin", "/v1/keys", { name: "acme" });
  await ledger.call("next", "GET", "/v1/whoami", undefined, 401);
}

async function amendAJob(ledger, report) {
  const able = { ...offering, features: ["amendments"], interactive: true };
  await ledger.call("site", "PUT", "/v1/site/offering", able);
  const { spec, ...request } = await ledger.request("amended");
  const job = await ledger.post({ spec, ...request });
  const names = { v: 1, ledger: request.ledger, site: "hilltop", request: job.request, number: 1 };
  const terms = { partition: "batch", resources: { ...spec.resources, minutes: 2 }, prices };
  const payload = { ...names, ...terms, expires_at: timeIn(60), ceiling: "20" };
  conform(payload, named("Amendment"));
  const amendment = await sign("tenant", "amendment", payload);
  await ledger.call("tenant", "POST", `/v1/jobs/${job.id}/amendments`, { amendment });
  assert.equal(
    (await ledger.call("site", "GET", "/v1/site/feed")).entries.at(-1).proposal,
    amendment,
  );
  const status = { request: job.request, at: timeIn(0), state: "pending", verdict: { amendment } };
  await report(3, [{ number: 4, status }]);
  const amended = await ledger.call("tenant", "GET", `/v1/jobs/${job.id}?wait=60&until=answered`);
  assert.deepEqual([amended.amendment.outcome, amended.held], ["applied", "20.000000"]);
  const posting = await ledger.call("tenant", "GET", `/v1/jobs/${job.id}/request`);
  assert.equal(posting.amendment, amendment);
  return job;
}

async function oversee(ledger, job) {
  const act = (target, body) => ledger.call("admin", "POST", target, body);
  await ledger.call("admin", "PUT", "/v1/fee", { percent: "2.5" });
  await act("/v1/parties/hilltop/suspend", { reason: "why" });
  const { items } = await ledger.call(null, "GET", "/v1/offers");
  assert.deepEqual([items[0].suspension, items[0].fee_percent], ["why", "2.500000"]);
  await ledger.call("admin", "GET", "/v1/parties");
  await act("/v1/parties/hilltop/resume");
  assert.equal((await act(`/v1/jobs/${job.id}/close`, { reason: "why" })).state, "lost");
  const sides = { from: "acme", to: "@market", amount: "1" };
  await act("/v1/transfers", { ...sides, reference: "case", reason: "why" });
  await ledger.call("admin", "GET", "/v1/accounts?name=@market");
  assert.equal((await ledger.call("admin", "GET", "/v1/audit")).items.at(-1).act, "transfer");
}

async function passAFrame(ledger, job) {
  const target = `/v1/jobs/${job.id}/streams/${"0".repeat(64)}`;
  const upgrade = { connection: "Upgrade", upgrade: "websocket", "sec-websocket-version": "13" };
  const join = async (role) => {
    const { headers } = await ledger.signedCall(role, "GET", target);
    const key = { "sec-websocket-key": Buffer.alloc(16).toString("base64") };
    const asked = httpGet(ledger.url + target, { headers: { ...headers, ...upgrade, ...key } });
    return (await once(asked, "upgrade"))[1];
  };
  const [tenant, site] = [await join("tenant"), await join("site")];
  tenant.write(Buffer.from([0x82, 0x81, 0, 0, 0, 0, 42]));
  assert.deepEqual([...(await once(site, "data"))[0]], [0x82, 1, 42]);
  for (const socket of [tenant, site]) socket.destroy();
}

async function grantToMember(ledger) {
  const request = await ledger.request("granted", { output: "log" });
  const terms = { v: 1, ledger: request.ledger, tenant: "acme", member: "ana", budget: "70" };
  const payload = { ...terms, key: keys.member.id, expires_at: request.expires_at };
  conform(payload, named("Grant"));
  const grant = await sign("tenant", "grant", payload);
  await ledger.call("tenant", "POST", "/v1/members", { grant });
  const { grants } = (await ledger.call("member", "GET", "/v1/whoami")).delegation;
  const signed_request = await sign("member", "request", { ...request, grants });
  const job = await ledger.call("member", "POST", "/v1/jobs", { signed_request });
  assert.equal(job.member, "ana");
  await ledger.call("member", "GET", `/v1/jobs?parent=${job.id}&since=${timeIn(0)}`);
  await ledger.call("member", "GET", "/v1/members", undefined, 403);
  assert.deepEqual((await ledger.call("tenant", "GET", "/v1/grants")).items, [grant]);
  await ledger.call("tenant", "POST", "/v1/rotations", { grants: [grant] });
  await ledger.call("tenant", "POST", "/v1/members/ana/revoke");
  assert.equal((await ledger.call("tenant", "GET", "/v1/members")).items[0].held, job.ceiling);
}

// It takes any message, and emits each code that it finds.
async function startMailServer(context) {
  const server = createServer((socket) => {
    let inMessage = false;
    socket.on("error", () => socket.destroy()).write("220 ready\r\n");
    createInterface(socket).on("line", (line) => {
      const code = line.match(/mail confirm (\w+)/)?.[1];
      if (code) server.emit("code", code);
      if (inMessage && line !== ".") return;
      inMessage = line === "DATA";
      socket.write(inMessage ? "354 go on\r\n" : "250 ok\r\n");
    });
  });
  context.after(() => server.close());
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server;
}

async function confirmAnAddress(ledger, mailServer) {
  const address = "ana@example.org";
  const mailed = once(mailServer, "code");
  await ledger.call("tenant", "POST", "/v1/addresses", { address });
  const [code] = await mailed;
  await ledger.call("tenant", "POST", "/v1/addresses/confirm", { code });
  const listed = await ledger.call("tenant", "GET", "/v1/addresses");
  assert.deepEqual(listed, [{ address, confirmed: true }]);
  await ledger.call("tenant", "POST", "/v1/addresses/remove", { address });
}

test("the OpenAPI file is valid, and each of its schemas compiles", async () => {
  const result = await new Validator().validate(structuredClone(api));
  assert.ok(result.valid, JSON.stringify(result.errors));
  for (const name of Object.keys(api.components.schemas)) ajv.compile(asDefs(named(name)));
});

test("every route answers as the OpenAPI file says, to calls that jose signs", async (context) => {
  const ledger = new Ledger(context);
  const all = Object.values(api.paths).flatMap((path) => Object.values(path));
  const untried = new Set(all);
  ledger.observe = (exchange) => {
    const operation = check(exchange);
    if (exchange.response.ok) untried.delete(operation);
  };
  const mailServer = await startMailServer(context);
  const smtp = `smtp://127.0.0.1:${mailServer.address().port}`;
  await ledger.start("--smtp", smtp, "--mail-from", "market@example.org");
  await ledger.openMarket();
  const get = (role, target) => ledger.call(role, "GET", target);

  const request = await ledger.request("one", { name: "sweep", array: { indexes: "1-2" } });
  conform(request, named("JobRequest"));
  const job = await ledger.post(request);
  assert.equal(job.reason_code, "awaiting_site");
  const { cursor } = await get("site", "/v1/site/feed?wait=1");
  const running = { state: "running", slurm_job_id: 7, started_at: timeIn(-60) };
  const status = (fields) => ({ request: job.request, at: timeIn(0), ...fields });
  const report = (after, reports, expected) =>
    ledger.call("site", "POST", "/v1/site/reports", { after, reports }, expected);
  const usage = await usageOf(job, request.ledger);
  const waiting_tasks = { reason: "one at a time", reason_code: "array_throttle" };
  await report(0, [
    { number: 1, status: status({ ...running, waiting_tasks, tasks: [{ task: 1, ...running }] }) },
    { number: 2, usage },
  ]);
  assert.deepEqual((await get("tenant", `/v1/jobs/${job.id}`)).waiting_tasks, waiting_tasks);

  const chunk = { request: job.request, task: 1, stream: "out", offset: 0, data: base64url("hi") };
  await ledger.call("site", "POST", "/v1/site/logs", [chunk]);
  const log = await get("tenant", `/v1/jobs/${job.id}/log?task=1&stream=out&offset=1&wait=1&end=1`);
  assert.equal(log.data, base64url("i"));
  for (const action of ["hold", "release", "tasks/2/cancel", "cancel"]) {
    await ledger.call("tenant", "POST", `/v1/jobs/${job.id}/${action}`);
  }
  const { entries } = await get("site", `/v1/site/feed?after=${cursor}`);
  assert.equal(entries.map((entry) => entry.kind).join(), "logs,hold,hold,cancel_task,cancel");
  const end = { ...running, state: "cancelled", reason: "asked", exit_code: 143 };
  await report(2, [{ number: 3, status: status({ ...end, ended_at: timeIn(0) }) }]);

  const { cost, timeline } = await get("tenant", `/v1/jobs/${job.id}?wait=1`);
  assert.equal(cost, "1.000000");
  assert.deepEqual(
    timeline.map((event) => event.reason_code),
    ["awaiting_site", null, "other"],
  );
  assert.deepEqual((await get("tenant", "/v1/usage?site=hilltop")).items, [usage]);
  assert.deepEqual(await get("site", "/v1/site/records?after=0"), [usage]);
  assert.equal(await ledger.available(), 99);

  const last = { last_seq: 1, last_hash: "", open_months: {} };
  const whole = { v: 1, ledger: request.ledger, site: "hilltop", tenant: "", at: timeIn(0) };
  const head = await sign("site", "head", { ...whole, ...last });
  await ledger.call("site", "POST", "/v1/site/reports", {
    after: 3,
    reports: [],
    cursor,
    heads: [head],
  });
  assert.equal((await get("admin", "/v1/usage/head?site=hilltop")).head, head);
  const asked = [job.request, "0".repeat(64)].map((digest) => ({ job: "1", request: digest }));
  assert.deepEqual(await ledger.call("site", "POST", "/v1/site/jobs", asked), [asked[1].request]);

  const relayed = ledger.call("tenant", "POST", "/v1/sites/hilltop/errands?wait=60", "ask\ndata");
  const [label, ...parcel] = (await get("site", "/v1/site/errands?wait=60")).split("\n");
  assert.deepEqual(parcel, ["ask", "data"]);
  await ledger.call("site", "POST", `/v1/site/errands/${JSON.parse(label).id}`, "answer");
  assert.equal(await relayed, "answer");
  assert.equal((await get("tenant", `/v1/jobs/${job.id}/tasks/1`)).state, "cancelled");
  for (const [role, targets] of [
    [null, ["/healthz", "/v1/info", "/v1/offers"]],
    ["admin", ["/v1/whoami", "/v1/balances", "/v1/trial-balance", "/v1/jobs", "/v1/set-aside"]],
    ["site", ["/v1/site", "/v1/balance"]],
    ["tenant", ["/v1/jobs?request_id=one", `/v1/jobs/${job.id}/tasks`]],
    ["tenant", [`/v1/jobs/${job.id}/request`]],
  ]) {
    for (const target of targets) await get(role, target);
  }

  await ledger.call(null, "GET", "/v1/balance", undefined, 401);
  await ledger.call("site", "GET", "/v1/balances", undefined, 403);
  await ledger.call("tenant", "GET", "/v1/jobs/99", undefined, 404);
  assert.equal((await report(9, [], 409)).reason, "out_of_sequence");
  await confirmAnAddress(ledger, mailServer);
  await grantToMember(ledger);
  const amended = await amendAJob(ledger, report);
  await passAFrame(ledger, amended);
  await oversee(ledger, amended);
  untried.delete(api.paths["/v1/jobs/{id}/streams/{name}"].get);
  await closeTheMonth(ledger, report);
  assert.deepEqual([...untried], []);
});
