// How to get in.
import { h } from "./dom.js";
import { card, command, heading, notice } from "./widgets.js";

/** @param {string} why What became of the last link or session. */
export function signInPage(why) {
  const address = (location.origin + location.pathname).replace(/\/$/, "");
  const steps = h(
    "ol",
    { class: "steps" },
    h(
      "li",
      {},
      "Run this where your key is:",
      command(`spillway login --ledger ${address} --key YOUR.key`),
    ),
    h("li", {}, "Open the link that it prints. It works once, for two minutes, on any device."),
  );
  const newcomer = h(
    "p",
    { class: "padded" },
    "Make one, and send the file that ends in .pub to the market's admin.",
    command("spillway key new YOUR.key"),
  );
  return h(
    "div",
    { class: "narrow" },
    heading("Sign in", "There is no password, and your private key never enters the browser."),
    why && notice("warn", why),
    card("Get a link", null, steps),
    card("No key yet?", null, newcomer),
  );
}
