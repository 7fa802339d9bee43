// Headless Chromium, and the checks that hold on every page.
import assert from "node:assert/strict";
import { mkdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";

const require = createRequire(new URL("../node/", import.meta.url));
const { chromium } = require("playwright-core");
const axe = require("axe-core");

const patienceMs = 120_000; // Only a failing test waits that long.
export const laptop = { width: 1280, height: 800 };
export const phone = { width: 360, height: 740 };

export function launch() {
  return chromium.launch({
    executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium",
    args: ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
    timeout: patienceMs,
  });
}

// One person's browser. It notes every error, dialog, and request to another origin.
export class Visitor {
  complaints = [];

  static async at(browser, url, options = {}) {
    const visitor = new Visitor();
    const context = await browser.newContext({ viewport: laptop, ...options });
    const { origin } = new URL(url);
    const complain = (text) => visitor.complaints.push(text);
    context.setDefaultTimeout(patienceMs);
    context.on("weberror", (fault) => complain(String(fault.error().stack)));
    context.on("console", (message) => message.type() === "error" && complain(message.text()));
    context.on("dialog", (dialog) => complain(dialog.message()) && dialog.dismiss());
    context.on("request", (call) => new URL(call.url()).origin === origin || complain(call.url()));
    Object.assign(visitor, { context, origin, page: await context.newPage() });
    await visitor.page.goto(url);
    return visitor;
  }

  // Chromium logs each refused call as an error. `expected` matches those that the test caused.
  hasNoComplaints(expected = /$^/) {
    assert.deepEqual(
      this.complaints.splice(0).filter((text) => !expected.test(text)),
      [],
    );
  }

  async leave(expected) {
    this.hasNoComplaints(expected);
    await this.context.close();
  }

  open(place) {
    return this.page.goto(`${this.origin}/#/${place}`);
  }

  card(title) {
    return this.page
      .locator("section")
      .filter({ has: this.page.getByRole("heading", { name: title, level: 2 }) });
  }

  button(name, within = this.page) {
    return within.getByRole("button", { name, exact: true });
  }

  async sees(text, within = this.page.locator("main")) {
    try {
      await within.getByText(text).filter({ visible: true }).first().waitFor();
    } catch {
      assert.fail(
        `${text} is not in:\n${await this.page.locator("body").innerText()}\n${this.complaints}`,
      );
    }
  }

  // A headline figure, to the millionth.
  async seesFigure(label, amount) {
    await this.page
      .locator(".tile", { hasText: label })
      .getByTitle(amount, { exact: true })
      .waitFor();
  }

  async loaded() {
    await this.page.locator("h1").waitFor();
    await this.page.locator(".placeholder, [aria-busy]").first().waitFor({ state: "detached" });
  }

  focused() {
    return this.page.evaluate(
      () => document.activeElement.ariaLabel ?? document.activeElement.textContent,
    );
  }

  async tabTo(name) {
    for (let presses = 0; presses < 80; presses++) {
      await this.page.keyboard.press("Tab");
      if ((await this.focused()) === name) return;
    }
    assert.fail(`the Tab key does not reach ${name}`);
  }

  async download(control) {
    const [file] = await Promise.all([this.page.waitForEvent("download"), control.click()]);
    return { name: file.suggestedFilename(), bytes: readFileSync(await file.path()) };
  }

  // The files that one click saves, by name.
  async downloads(control, count) {
    const files = [];
    const last = this.page.waitForEvent("download", (file) => files.push(file) === count);
    await Promise.all([last, control.click()]);
    const entries = files.map(async (file) => [
      file.suggestedFilename(),
      readFileSync(await file.path()),
    ]);
    return Object.fromEntries(await Promise.all(entries));
  }

  // The texts of a table's cells, once it has so many rows.
  async rows(within, count) {
    const rows = within.locator("tbody tr");
    await rows.nth(count - 1).waitFor();
    await rows.nth(count).waitFor({ state: "detached" });
    return rows.evaluateAll((all) =>
      all.map((row) => [...row.cells].map((cell) => cell.textContent)),
    );
  }

  // The status of a call made with this session's token.
  async statusOf(method, path, body) {
    const token = await this.page.evaluate(() => Object.values(localStorage)[0]);
    const headers = { authorization: `Bearer ${token}` };
    return (await fetch(`${this.origin}/v1/${path}`, { method, headers, body })).status;
  }

  async photographs(name, page = this.page) {
    const folder = process.env.SPILLWAY_SCREENSHOTS;
    if (!folder) return;
    mkdirSync(folder, { recursive: true });
    await page.screenshot({ path: join(folder, `${name}.png`), fullPage: true });
  }

  // On a phone in the dark and on a laptop, the page fits and breaks none of axe's rules.
  async inspects(name) {
    const { page } = this;
    await this.loaded();
    await page.evaluate(`window.axe || (() => { ${axe.source} })()`);
    for (const [device, size, colorScheme] of [
      ["phone", phone, "dark"],
      ["laptop", laptop, "light"],
    ]) {
      await page.setViewportSize(size);
      await page.emulateMedia({ colorScheme });
      await this.photographs(`${name}-${device}`);
      const faults = await page.evaluate(async () => {
        const { violations } = await window.axe.run({
          preload: false,
          resultTypes: ["violations"],
        });
        const boxes = [...document.querySelectorAll("html, nav, .card, .tile, .table")];
        return [
          ...violations.map(
            ({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`,
          ),
          ...boxes
            .filter((box) => box.scrollWidth > box.clientWidth)
            .map((box) => `too wide: ${box.textContent.slice(0, 60)}`),
        ];
      });
      assert.deepEqual(faults, [], `${name} on a ${device}`);
    }
  }
}
