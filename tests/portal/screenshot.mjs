#!/usr/bin/env node
// Takes the README's picture, of a ledger with made-up jobs.
//
//   tests/portal/screenshot.mjs docs/images/portal.png
import { launch, Visitor } from "./browser.mjs";
import { Market } from "./market.mjs";

const endings = [];
try {
  const market = new Market({ after: (ending) => endings.push(ending) });
  await market.fill(1500);
  const browser = await launch();
  endings.push(() => browser.close());
  const viewport = { width: 1280, height: 884 };
  const acme = await Visitor.at(browser, await market.link("acme"), { viewport });
  await acme.button("Sign out").waitFor();
  await acme.loaded();
  await acme.page.screenshot({ path: process.argv[2] });
  await acme.leave();
} finally {
  for (const ending of endings) await ending();
}
