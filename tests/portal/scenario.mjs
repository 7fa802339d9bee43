// Runs a scenario for an end-to-end test, which has the installation and acts on it when asked.
import { createInterface } from "node:readline";
import { launch, Visitor } from "./browser.mjs";

export async function play(scenario) {
  const input = createInterface(process.stdin);
  const answers = input[Symbol.asyncIterator]();
  async function ask(...words) {
    console.log(JSON.stringify(words));
    return JSON.parse((await answers.next()).value);
  }
  const browser = await launch();
  // What a party's command line prints.
  const cli = (party, ...words) => ask("cli", party, ...words);
  const json = async (party, ...words) => JSON.parse(await cli(party, ...words, "--json"));
  const link = async (party, ...options) => (await cli(party, "login", ...options)).trim();
  const visit = (url, options) => Visitor.at(browser, url, options);
  async function signIn(party, ...options) {
    const visitor = await visit(await link(party, ...options));
    await visitor.button("Sign out").waitFor();
    return visitor;
  }
  try {
    await scenario({ ask, cli, json, link, visit, signIn, url: await ask("url") });
  } finally {
    input.close();
    await browser.close();
  }
}

// "1234.500000" as the portal writes it.
export const grouped = (amount) => amount.replace(/\B(?=(\d{3})+\.)/g, ",");
