// A tenant of two stand-in sites reads what they have reported of its jobs.
import assert from "node:assert/strict";
import {
  base64url,
  keys,
  Ledger,
  newKey,
  offering,
  prices,
  sign,
  timeIn,
} from "../node/ledger.mjs";
import { launch, phone, Visitor } from "./browser.mjs";
import { Site, statusOf } from "./site.mjs";
import { verified } from "./verify.mjs";

const mib = 2 ** 20;
const longName = "align-reads-of-the-second-cohort-against-the-new-reference-v2";
const script = "#!/bin/sh\necho '<b>é</b>' \u202e\n";
const yielding = { preemptible: true, grace_seconds: 30, recent_runs: 40, preempted_runs: 2 };

async function openMarket(ledger) {
  await ledger.start();
  await ledger.openMarket();
  keys.seaside = newKey();
  const party = { role: "site", name: "seaside", key: keys.seaside.id };
  await ledger.call("admin", "POST", "/v1/parties", party);
  const [hilltop, seaside] = [new Site(ledger, "site"), new Site(ledger, "seaside")];
  const [batch] = offering.partitions;
  const partitions = [batch, { ...batch, name: "spot", default: false, ...yielding }];
  await hilltop.call("PUT", "/offering", {
    ...offering,
    partitions,
    features: ["amendments", "arrays", "runs"],
  });
  await seaside.call("PUT", "/offering", { ...offering, site: "seaside" });
  return { hilltop, seaside };
}

async function post(ledger, name, spec, terms) {
  return ledger.post({ ...(await ledger.request(name, { name, ...spec })), ...terms });
}

async function runsForAMinute(site, job, end) {
  const times = { started_at: timeIn(-60), ended_at: timeIn(0) };
  await site.report(
    statusOf(job, times.started_at, { state: "running", started_at: times.started_at }),
    await site.record(job, {
      ...{ start: times.started_at, end: times.ended_at, seconds: 60, prices, amount: "1" },
      ...{ cpu_seconds: 60, memory_mib_seconds: 6000, gpu_seconds: {} },
    }),
    ...(end ? [statusOf(job, times.ended_at, { ...times, ...end })] : []),
  );
}

function sendLog(site, job, ...chunks) {
  const place = { request: job.request, task: 0, stream: "out", offset: 0 };
  const body = chunks.map((chunk) => ({ ...place, ...chunk, data: base64url(chunk.data) }));
  return site.call("POST", "/logs", body);
}

async function downloadedLog(acme) {
  return (await acme.download(acme.button("Download the log"))).bytes.toString();
}

async function verifiesEachSite(acme) {
  await acme.open("records");
  await acme.page.getByLabel("Format").selectOption("jws");
  const files = await acme.downloads(acme.button("Download"), 2);
  for (const [name, key] of Object.entries({ hilltop: keys.site, seaside: keys.seaside }))
    files[`${name}.key.pub`] = key.publicKey.export({ type: "spki", format: "pem" });
  const commands = await acme.page.locator(".checks code").allTextContents();
  assert.deepEqual(
    commands.map((command) => verified(command, files)).map(({ site, records }) => [site, records]),
    [
      ["hilltop", 1],
      ["seaside", 1],
    ],
  );
  await acme.inspects("evidence");
}

async function postsTheRest(ledger, hilltop) {
  const long = await post(ledger, "chatty");
  await hilltop.report(statusOf(long, timeIn(0), { state: "running", started_at: timeIn(0) }));
  const array = await post(ledger, "sweep", { array: { indexes: "1-30" } }, { ceiling: "30" });
  const spec = { partition: "spot", script: base64url(script), arguments: ["a b"], runs: 2 };
  const spot = await post(ledger, "fit", spec, { preemptible: true });
  return { long, array, spot };
}

async function saysWhatALogLacks(acme, hilltop, { cut, long }) {
  await sendLog(hilltop, cut, { data: "start\n", complete: true, truncated: true });
  await acme.open(`jobs/${cut.id}`);
  assert.match(
    await downloadedLog(acme),
    /^start\n\n\[Spillway: The log is cut off here.*spillway get/,
  );

  const piece = `${"x".repeat(63)}\n`.repeat(mib / 128);
  const start = Array.from({ length: 32 }, (_, at) => ({ offset: at * piece.length, data: piece }));
  const end = { offset: 30 * mib, data: "the end\n", skips: true, complete: true };
  await sendLog(hilltop, long, ...start, end);
  await acme.open(`jobs/${long.id}`);
  await acme.sees("the end", acme.card("Log"));
  const text = await downloadedLog(acme);
  assert.ok(text.startsWith(piece.repeat(32)));
  assert.match(
    text.slice(16 * mib),
    /^\n\[Spillway: 14,680,064 bytes .* left out here.*\]\nthe end\n$/,
  );
}

async function filtersTasks(acme, hilltop, array) {
  const times = { started_at: timeIn(-10), ended_at: timeIn(0) };
  const use = { allocation: { nodes: 1, cpus: 2, memory_mib: 200 }, used: { cpu_seconds: 5 } };
  const tasks = Array.from({ length: 30 }, (_, at) => ({
    ...{ task: at + 1, state: "completed", exit_code: 0, ...times, ...use },
    ...([4, 27].includes(at + 1) && { state: "failed", exit_code: 1 }),
    ...(at === 29 && { state: "running", exit_code: null, ended_at: null, used: undefined }),
  }));
  const status = { state: "running", started_at: times.started_at };
  await hilltop.report(statusOf(array, timeIn(0), { ...status, tasks }));
  await acme.open(`jobs/${array.id}`);
  const card = acme.card("Tasks");
  await acme.rows(card, 20);
  const counts = ["All 30", "Completed 27", "Failed 2", "Running 1"];
  assert.deepEqual(await card.locator("label").allTextContents(), counts);
  await card.getByLabel("Failed 2").check();
  assert.deepEqual(
    (await acme.rows(card, 2)).map((cells) => cells.slice(0, 2)),
    [4, 27].map((task) => [`${task}Used: 0.50 of 2 CPUs`, "Failed"]),
  );
  await acme.inspects("outcomes");
}

async function followsRuns(acme, ledger, hilltop, job) {
  const amendment = await sign("tenant", "amendment", {
    ...{ v: 1, ledger: (await ledger.info()).id, site: "hilltop", request: job.request, number: 1 },
    ...{ expires_at: timeIn(600), partition: "spot", preemptible: true, prices, ceiling: "12" },
    name: job.name,
    resources: { ...job.resources, minutes: 2 },
  });
  await hilltop.call("GET", "/feed"); // It is online, however long the other checks took.
  await ledger.call("tenant", "POST", `/v1/jobs/${job.id}/amendments`, { amendment });
  await acme.open(`jobs/${job.id}`);
  await acme.sees("Number 1 waits for the site");
  const now = Date.now();
  const at = (seconds) => new Date(now + 1000 * seconds).toISOString().replace(/\.\d+/, "");
  const because = (reason_code, reason) => ({ reason_code, reason });
  const ending = {
    ...{ state: "completed", exit_code: 0, started_at: at(30), ended_at: at(50) },
    allocation: { nodes: 1, cpus: 4, memory_mib: 4096, gpus: { a100: 1 } },
    used: { cpu_seconds: 25, peak_memory_mib: 512, gpu_percent: 80 },
  };
  await hilltop.report(
    statusOf(job, at(0), { state: "pending", verdict: { amendment } }),
    statusOf(job, at(5), { state: "running", started_at: at(5) }),
    statusOf(job, at(15), { state: "pending", ...because("preempted", "run 1 was preempted") }),
    statusOf(job, at(30), {
      state: "running",
      started_at: at(30),
      ...because("requeued", "run 2 has started"),
    }),
    statusOf(job, at(50), ending),
  );
  await sendLog(hilltop, job, { data: "done\n", complete: true });
  await acme.sees("Completed", acme.card("Timeline"));
  assert.deepEqual(
    (await acme.rows(acme.card("Runs"), 2)).map((cells) => cells.slice(1)),
    [
      ["Run 1 was preempted.", "10 s"],
      ["Completed.", "20 s"],
    ],
  );
  for (const text of [
    "Number 1 is in force",
    "1.25 of 4 CPUs",
    "512 MiB of 4 GiB",
    "80% at the peak",
  ])
    await acme.sees(text, acme.card("Details"));

  const card = acme.card("Script");
  for (const text of ["a b", "pays for 2 full runs", "may end a run"]) await acme.sees(text, card);
  assert.equal(await card.locator("pre").textContent(), script.replace("\u202e", "\ufffd"));
  assert.equal((await acme.download(acme.button("Download the script"))).bytes.toString(), script);
  await acme.inspects("runs");
}

async function readsNamesOnAPhone(acme) {
  await acme.open("jobs");
  await acme.inspects("long-names");
  await acme.page.setViewportSize(phone);
  const [room, needed] = await acme.page
    .getByRole("link", { name: longName })
    .evaluate((link) => [link.clientWidth, link.scrollWidth]);
  assert.ok(needed <= room && room > phone.width / 2, `${needed} px in ${room}`);
}

async function learnsOfSilence(acme, seaside, job, [earliest, latest]) {
  await acme.open(`jobs/${job.id}`);
  const notice = acme.page.getByText(/has been offline since/);
  const [, since] = (await notice.textContent()).match(/since (.* UTC)/);
  // The ledger counts whole seconds, and names the minute.
  assert.ok(earliest - 62_000 < Date.parse(since) && Date.parse(since) <= latest + 2000, since);
  await acme.sees(
    "Site seaside is offline, so this log may lack its end. This is what it had sent by",
  );
  assert.match(
    await downloadedLog(acme),
    /^so far\n\n\[Spillway: Site seaside is offline.* sent by \d/,
  );
  await acme.inspects("offline");
  await seaside.call("GET", "/feed");
  await notice.waitFor({ state: "detached" });
}

const endings = [];
try {
  const ledger = new Ledger({ after: (ending) => endings.push(ending) });
  const { hilltop, seaside } = await openMarket(ledger);
  // Seaside then says no more. The other checks fill the time until it counts as offline.
  const stranded = await post(ledger, longName, {}, { site: "seaside" });
  await runsForAMinute(seaside, stranded);
  const lastHeard = [Date.now()];
  await sendLog(seaside, stranded, { data: "so far\n" });
  lastHeard.push(Date.now());
  const cut = await post(ledger, "cut");
  await runsForAMinute(hilltop, cut, { state: "completed", exit_code: 0 });
  const { long, array, spot } = await postsTheRest(ledger, hilltop);

  const browser = await launch();
  endings.push(() => browser.close());
  const { token } = await ledger.call("tenant", "POST", "/v1/logins", {});
  const acme = await Visitor.at(browser, `${ledger.url}/#login=${token}`);
  await acme.button("Sign out").waitFor();
  await acme.open("clusters");
  await acme.sees("after 30 s of grace. In the last seven days it ended 2 of 40 runs.");
  await verifiesEachSite(acme);
  await saysWhatALogLacks(acme, hilltop, { cut, long });
  await filtersTasks(acme, hilltop, array);
  await followsRuns(acme, ledger, hilltop, spot);
  await readsNamesOnAPhone(acme);
  await learnsOfSilence(acme, seaside, stranded, lastHeard);
  await acme.leave(/status of 403/); // The session may not read results.
} finally {
  for (const ending of endings) await ending();
}
