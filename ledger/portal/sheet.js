// A statement or an invoice in a tab of its own, at an address that can be loaded again.
import { call, isRefusal, news } from "./api.js";
import { h } from "./dom.js";
import { explain } from "./widgets.js";

const knownTags =
  /^(?:b|br|code|d[ldt]|div|footer|h[12]|header|p|small|table|tbody|tfoot|thead|t[rdh])$/;
const knownAttributes = / (class|colspan|data-unit)=(["'])(.*?)\2/g;

/** @param {string} html */
const textOf = (html) => html.replace(/&#(\d+);/g, (_, code) => String.fromCodePoint(Number(code)));

/** @param {string} html @param {string} tag */
const inside = (html, tag) =>
  html.slice(html.indexOf(`<${tag}>`) + tag.length + 2, html.lastIndexOf(`</${tag}>`));

/**
 * The content policy lets no text become markup. So the page is made anew, from the few harmless
 * tags that finance/statement_page.cpp writes.
 * @param {string} html
 */
function rebuilt(html) {
  const whole = new DocumentFragment();
  /** @type {ParentNode} */
  let parent = whole;
  for (const [piece, closes, tag] of html.matchAll(/<(\/?)(\w+)[^>]*>|[^<]+/g)) {
    if (!tag) parent.append(textOf(piece));
    else if (!knownTags.test(tag)) throw new Error(`a statement cannot have the tag ${tag}`);
    else if (closes) parent = parent.parentNode ?? whole;
    else {
      const element = document.createElement(tag);
      for (const [, name, , value] of piece.matchAll(knownAttributes))
        element.setAttribute(name, textOf(value));
      parent.append(element);
      if (tag !== "br") parent = element;
    }
  }
  return whole;
}

async function show() {
  const query = new URLSearchParams(location.search);
  const path = ["site", "seq"].map((name) => encodeURIComponent(query.get(name) ?? "")).join("/");
  /** @type {{html: string}} */
  const { html } = await call(`statements/${path}`, { query: { invoice: query.get("invoice") } });
  document.title = textOf(inside(html, "title"));
  // The policy names this style by its hash.
  document.head.append(h("style", {}, inside(html, "style")));
  document.body.replaceChildren(rebuilt(inside(html, "body")));
}

news.addEventListener("token", () => location.reload());
show().catch((error) => {
  const advice = isRefusal(error, "unauthenticated")
    ? "You are not signed in. This page loads as soon as you are."
    : explain(error).join(" ");
  document.body.replaceChildren(
    h("h1", {}, "Not available"),
    h("p", {}, advice),
    h("a", { href: "../#/billing" }, "Go to the portal"),
  );
});
