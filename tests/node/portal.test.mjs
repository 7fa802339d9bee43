// The parts of the portal that need no browser.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

// Node takes a file that ends in .js for CommonJS.
function load(name) {
  const source = readFileSync(new URL(`../../ledger/portal/${name}`, import.meta.url));
  return import(`data:text/javascript;base64,${source.toString("base64")}`);
}
const { exact, fromCents, micros, percent, rounded, trimmed } = await load("money.js");
const { asPlainText } = await load("terminal.js");

test("the portal keeps every digit of an amount that a float cannot hold", () => {
  assert.equal(exact(micros("999999999999.999999")), "999,999,999,999.999999");
  assert.equal(exact(micros("-0.000001")), "-0.000001");
  assert.equal(exact(micros("0.1") + micros("0.2")), "0.300000");
  assert.deepEqual(["100", "1.510000", "0.007100"].map(micros).map(trimmed), [
    "100.00",
    "1.51",
    "0.0071",
  ]);
});

test("the portal rounds half a cent away from zero, and no cost down to nothing", () => {
  const amounts = ["1.005", "1.004999", "-1.005", "999.995", "0.000023", "0"];
  assert.deepEqual(amounts.map(micros).map(rounded), [
    "1.01",
    "1.00",
    "-1.01",
    "1,000.00",
    "0.000023",
    "0.00",
  ]);
});

test("the portal writes an invoice's cents and rate as they were signed", () => {
  assert.deepEqual([-5, 0, 99_999_999_999_999].map(fromCents).map(trimmed), [
    "-0.05",
    "0.00",
    "999,999,999,999.99",
  ]);
  assert.deepEqual(["0", "7.700000", "20.000000", "100"].map(percent), [
    "0%",
    "7.7%",
    "20%",
    "100%",
  ]);
});

test("the portal shows a log as a terminal leaves it", () => {
  assert.equal(asPlainText("a\r\nb\r\n\tc"), "a\nb\n\tc");
  assert.equal(asPlainText("10%\r20%\r"), "20%");
  assert.equal(asPlainText("\x1b]0;title\x07\x1b[1;32mok\x1b(B\x1b[m\x00 <b>\x1b[3"), "ok <b>");
});
