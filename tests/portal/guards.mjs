// What a stranger sees, what a link and a session are good for, and what an outage looks like.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { play } from "./scenario.mjs";

async function servesItsSource(url) {
  const folder = new URL("../../ledger/portal/", import.meta.url);
  for (const name of readdirSync(folder).filter((each) => /\.(html|css|js|svg)$/.test(each))) {
    const served = await (await fetch(`${url}/portal/${name}`)).text();
    assert.ok(served === readFileSync(new URL(name, folder), "utf8"), name);
  }
}

async function strangerLooks({ visit, json, url }) {
  const stranger = await visit(url, { timezoneId: "Pacific/Auckland", locale: "de-DE" });
  const { page } = stranger;
  const gpu = page.locator(".partition", { hasText: "a100" });
  await stranger.sees("<marquee>Fast</marquee>");
  await stranger.sees("1.51 USD/hour", gpu);
  await stranger.sees("0.0071 USD/GiB-hour");
  await stranger.sees("3 of 4 free", gpu.locator("li", { hasText: "GPU t4" }));
  await stranger.sees("24 CPUs");
  await stranger.sees("Maintenance from 1 Mar 2099, 06:00:00 UTC");
  assert.equal(
    await page.locator(".partition").count(),
    (await json("acme", "offers"))[0].partitions.length,
  );
  await stranger.inspects("clusters");
  await stranger.open("jobs/1");
  await stranger.sees(`spillway login --ledger ${url}`);
  await stranger.inspects("sign-in");
  await stranger.open("constructor");
  await stranger.sees("The portal has no such page");
  stranger.hasNoComplaints();

  const blocked = await page.evaluate(async () => {
    const directives = new Set();
    addEventListener("securitypolicyviolation", (event) =>
      directives.add(event.effectiveDirective),
    );
    for (const attempt of [
      () => document.body.insertAdjacentHTML("beforeend", "<b>text</b>"),
      () => document.body.setAttribute("style", "color: red"),
      () => fetch("data:,text"),
      () => Object.assign(new Image(), { src: "data:,text" }).decode(),
      () =>
        document.body
          .appendChild(Object.assign(document.createElement("form"), { action: "healthz" }))
          .submit(),
    ]) {
      await Promise.resolve()
        .then(attempt)
        .catch(() => {});
    }
    for (let tries = 0; directives.size < 5 && tries < 300; tries++)
      await new Promise((go) => setTimeout(go, 100));
    return [...directives].sort();
  });
  assert.deepEqual(blocked, [
    "connect-src",
    "form-action",
    "img-src",
    "require-trusted-types-for",
    "style-src-attr",
  ]);
  await stranger.context.close();
}

// A page from another origin of the same host, open in the browser that is signed in.
async function otherSiteGetsNothing(acme, { json, url }) {
  const server = createServer((_, response) =>
    response.setHeader("Content-Type", "text/html").end("<body>"),
  );
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const page = await acme.context.newPage();
  await page.goto(`http://127.0.0.1:${server.address().port}/`);
  const cancel = `${url}/v1/jobs/1/cancel`;
  const outcome = (target, how) =>
    page.evaluate(
      ([where, init]) =>
        fetch(where, init).then(
          ({ type }) => type,
          () => "blocked",
        ),
      [target, how],
    );
  const token = await acme.page.evaluate(() => Object.values(localStorage)[0]);
  assert.equal(await outcome(`${url}/v1/balance`, { credentials: "include" }), "blocked");
  assert.equal(
    await outcome(cancel, { method: "POST", headers: { authorization: `Bearer ${token}` } }),
    "blocked",
  );
  assert.equal(
    await outcome(cancel, { method: "POST", mode: "no-cors", credentials: "include" }),
    "opaque",
  );
  await page.setContent(
    `<iframe src="${url}/"></iframe><form method="post" action="${cancel}"><button>Go</button></form>`,
  );
  assert.ok(acme.complaints.some((text) => text.includes("frame-ancestors")));
  const [posted] = await Promise.all([
    page.waitForResponse(cancel),
    page.getByRole("button").click(),
  ]);
  assert.equal(posted.status(), 401);
  assert.equal((await json("acme", "show", "1")).cancel_requested, false);
  assert.deepEqual(await acme.context.cookies(), []);
  await page.close();
  acme.complaints.length = 0;
}

async function sessionHasBounds(acme, { signIn }) {
  for (const path of ["jobs", "jobs/1/hold", "logins", "refunds"])
    assert.equal(await acme.statusOf("POST", path, "{}"), 403, path);
  const zenith = await signIn("zenith");
  await zenith.sees("You have no jobs yet");
  await zenith.open("jobs/1");
  await zenith.sees("There is no such job, or it is not yours to see");
  for (const [method, path, status] of [
    ["GET", "jobs/1/log", 404],
    ["POST", "jobs/1/cancel", 404],
    ["GET", "accounts?name=acme", 403],
    ["GET", "usage?tenant=acme", 403],
    ["GET", "balances", 403],
  ]) {
    assert.equal(await zenith.statusOf(method, path), status, path);
  }

  const token = await zenith.page.evaluate(() => Object.values(localStorage)[0]);
  const second = await zenith.context.newPage();
  await second.goto(zenith.origin);
  await second.getByText("Available credit").waitFor();
  await zenith.button("Sign out", second).click();
  await second.getByText("You have signed out").waitFor();
  await zenith.sees("Get a link");
  assert.equal(
    (await fetch(`${zenith.origin}/v1/whoami`, { headers: { authorization: `Bearer ${token}` } }))
      .status,
    401,
  );
  await zenith.leave(/status of 40[14]/);
}

await play(async (stack) => {
  await servesItsSource(stack.url);
  await strangerLooks(stack);

  const link = await stack.link("acme");
  const acme = await stack.visit(link);
  await acme.sees("1 running");
  assert.equal(acme.page.url(), `${stack.url}/#/`);
  const late = await stack.visit(link);
  await late.sees("This link has been used, or has expired");
  assert.equal(await late.button("Sign out").count(), 0);
  await late.leave(/status of 401/);
  acme.hasNoComplaints();
  await acme.page.goto(link);
  await acme.sees("You are still signed in as acme");
  acme.hasNoComplaints(/status of 401/);

  await otherSiteGetsNothing(acme, stack);
  await sessionHasBounds(acme, stack);

  await acme.context.setOffline(true);
  await acme.sees("this page may be out of date");
  await acme.sees("1 running");
  await acme.open("jobs");
  await acme.button("Try again").waitFor();
  await acme.inspects("outage");
  await acme.context.setOffline(false);
  await acme.page.getByRole("row", { name: "Running" }).waitFor();
  assert.equal(await acme.page.locator("#outage").textContent(), "");

  await stack.ask("stop_ledger");
  await acme.sees("this page may be out of date");
  await stack.ask("start_ledger");
  await acme.sees("Your session has ended");
  const fresh = await acme.context.newPage();
  await fresh.goto(await stack.link("acme"));
  await acme.page.getByRole("row", { name: "Running" }).waitFor();
  await acme.leave(/net::ERR_|status of 401/);
});
