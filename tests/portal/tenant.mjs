// A tenant follows its jobs, fetches their results and cancels one. Its texts are full of markup.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { grouped, play } from "./scenario.mjs";

const markup = "<img src=x onerror=alert(1)>";
const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

async function followsJob(acme, { ask, cli, json }) {
  const { page } = acme;
  const id = await ask(
    "submit",
    `echo '<script>alert(2)</script>'; printf '\\033[31mred\\033[0m 1%%\\r\\033[31mred\\033[0m 99%%\\n'
    mkdir -p 'deep/é r'; head -c 5000000 /dev/urandom >'deep/é r/data.bin'; sha256sum 'deep/é r/data.bin' >sum
    echo '<script>alert(3)</script>' >'${markup}.html'; printf odd >"$(printf 'latin\\351')"; ln -s /etc/passwd link
    mkdir many; for n in $(seq 100 159); do : >many/$n; done
    sleep 1; echo ready; linger; seq 200000; echo "the end"; exit 3`,
    "--job-name",
    markup,
    "--project=<b>atlas",
  );
  await page.getByRole("link", { name: markup }).click();
  await page.getByRole("heading", { name: markup }).waitFor();
  await acme.sees("Running", acme.card("Timeline"));
  const log = page.locator("pre.log");
  await log.getByText("ready").waitFor();
  assert.equal(await log.textContent(), "<script>alert(2)</script>\nred 99%\nready\n");

  await ask("release", id);
  await acme.sees("Failed", acme.card("Timeline"));
  const job = await json("acme", "show", id);
  assert.equal(job.reason_code, "exit_code");
  await acme.sees(job.reason.slice(1), page.locator(".notice"));
  assert.notEqual(job.cost, "0.000000");
  await acme.seesFigure("Cost", job.cost);
  await log.getByText("the end").waitFor();
  await acme.sees("This is the end of 1.2 MiB");
  assert.ok(await log.evaluate((pre) => pre.scrollTop + pre.clientHeight > pre.scrollHeight - 2));
  const whole = await acme.download(acme.button("Download the log"));
  assert.ok(whole.bytes.toString() === (await cli("acme", "logs", id)));
  await page.reload();
  await log.getByText("the end").waitFor();
  await acme.inspects("job");
  return id;
}

async function fetchesResults(acme) {
  const results = acme.card("Results");
  const entry = (name) => acme.button(name, results);
  assert.equal(
    (await acme.download(entry(`${markup}.html`))).bytes.toString(),
    "<script>alert(3)</script>\n",
  );
  assert.equal((await acme.download(entry("latin\ufffd"))).bytes.toString(), "odd");
  await acme.sees("A link to /etc/passwd", results);
  const sum = (await acme.download(entry("sum"))).bytes.toString().slice(0, 64);
  await entry("deep/").click();
  await entry("é r/").click();
  const data = await acme.download(entry("data.bin"));
  assert.deepEqual([data.name, sha256(data.bytes)], ["data.bin", sum]);
  await entry("Job's folder").click();
  await entry("many/").click();
  await entry("149").waitFor();
  await entry("Next").click();
  assert.equal((await acme.download(entry("159"))).bytes.length, 0);
  assert.equal(await results.locator("tbody tr").count(), 10);
  assert.equal(await acme.page.locator("main :is(img, script), main bdi *").count(), 0);
}

async function cancelsByKeyboard(acme, { ask, json }) {
  const { keyboard } = acme.page;
  const id = await ask("submit", "linger", "--job-name=doomed");
  await acme.open("jobs");
  await acme.loaded();
  await acme.tabTo("doomed");
  const array = await ask(
    "submit",
    "echo task $SLURM_ARRAY_TASK_ID here",
    "--job-name=Sweep",
    "--array=3,7",
  );
  await acme.page.getByRole("row", { name: /Sweep.*Completed/ }).waitFor();
  assert.equal(await acme.focused(), "doomed", "the focus outlasts a new row above it");
  await acme.inspects("jobs");
  await keyboard.press("Enter");
  await acme.sees("Running", acme.card("Timeline"));
  await acme.tabTo("Cancel job");
  await keyboard.press("Enter");
  assert.equal(await acme.focused(), "Keep it");
  await keyboard.press("Escape");
  await acme.page.getByRole("dialog").waitFor({ state: "detached" });
  assert.equal(await acme.focused(), "Cancel job");
  assert.equal((await json("acme", "show", id)).cancel_requested, false);
  await keyboard.press("Enter");
  await acme.tabTo("Cancel the job");
  await acme.inspects("cancel");
  await keyboard.press("Enter");
  await acme.sees("Cancelled", acme.card("Timeline"));
  assert.equal((await json("acme", "show", id)).state, "cancelled");
  assert.ok(await acme.page.evaluate(() => document.activeElement.closest("main") !== null));
  return array;
}

async function searches(acme) {
  const { page } = acme;
  const only = async (name) => {
    await page.waitForFunction(
      (wanted) =>
        [...document.querySelectorAll("tbody a")].map((a) => a.textContent).join() === wanted,
      name,
    );
  };
  await acme.open("jobs");
  await page.getByLabel("Unsuccessful").check();
  await only(markup);
  await page.getByLabel("All").check();
  await page.getByLabel("Search jobs").fill("sWEEP");
  await only("Sweep");
  await page.reload();
  await only("Sweep");
  await page.getByLabel("Search jobs").fill("<b>at");
  await only(markup);
  await page.getByLabel("Search jobs").fill("%&x='#");
  await acme.sees("No job matches");
  await acme.open("jobs?below=2");
  await only(markup);
  await page.getByRole("link", { name: "Newer" }).click();
  await only("Sweep,doomed");
  await page.getByRole("link", { name: "Older" }).click();
  await only(markup);
}

async function seesErrorsAtOnce(acme, { ask }) {
  await acme.open(`jobs/${await ask("submit", "echo no such input >&2; exit 1", "--error=err")}`);
  await acme.sees("no such input", acme.card("Log"));
  assert.ok(await acme.page.getByLabel("Errors").isChecked());
  await acme.page.getByLabel("Output").check();
  await acme.sees("The job printed nothing here. See its errors too.");
  await acme.sees("Failed", acme.card("Timeline"));
}

await play(async (stack) => {
  const acme = await stack.signIn("acme");
  await acme.seesFigure("Available credit", "1,000.000000");
  await acme.sees("You have no jobs yet");
  await acme.sees("Nothing was used in the last 30 days");
  await acme.inspects("overview-empty");

  const id = await followsJob(acme, stack);
  await fetchesResults(acme);
  const array = await cancelsByKeyboard(acme, stack);
  await searches(acme);

  await acme.open(`jobs/${array}`);
  await acme.sees("task 3 here", acme.card("Log"));
  await acme.button("Log of task 7").click();
  await acme.sees("task 7 here", acme.card("Log"));
  await acme.inspects("array");
  await seesErrorsAtOnce(acme, stack);

  await acme.open("overview");
  await acme.seesFigure(
    "Available credit",
    grouped((await stack.json("acme", "balance")).available),
  );
  await acme.leave();

  const wary = await stack.signIn("acme", "--no-files");
  await wary.open(`jobs/${id}`);
  await wary.sees("the end", wary.card("Log"));
  await wary.sees("This session may not read files");
  await wary.leave(/status of 403/);
});
