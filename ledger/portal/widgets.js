// The parts that pages are made of.
/** @import { Child, Children } from "./dom.js" */
import { Refusal } from "./api.js";
import { byId, h, patch } from "./dom.js";
import { exact, micros, rounded } from "./money.js";
import { market } from "./session.js";
import { ago, moment, month, period, sentence } from "./wording.js";

const toastSeconds = 8;
const monthsOffered = 120;

/** @param {Child} title @param {Child} lead @param {Children} actions */
export function heading(title, lead, ...actions) {
  const words = h("div", {}, h("h1", { tabindex: -1 }, title), h("p", { class: "quiet" }, lead));
  return h("div", { class: "heading" }, words, actions);
}

/** @param {Child} title @param {Child} controls @param {Children} content */
export function card(title, controls, ...content) {
  const head = h(
    "header",
    {},
    h("h2", {}, title),
    controls && h("div", { class: "controls" }, controls),
  );
  return h("section", { class: "card" }, head, content);
}

/** @param {string} label @param {Child} value @param {Child} note */
export function tile(label, value, note) {
  return h(
    "div",
    { class: "tile" },
    h("dt", {}, label),
    h("dd", { class: "figure" }, value),
    h("dd", { class: "note" }, note),
  );
}

/** @param {Children} content */
export const tiles = (...content) => h("dl", { class: "tiles" }, content);

/** Those that have a value. @param {[string, Child][]} pairs */
export function facts(pairs) {
  const rows = pairs.map(
    ([name, value]) =>
      value && h("div", { "data-key": name }, h("dt", {}, name), h("dd", {}, value)),
  );
  return h("dl", { class: "facts" }, rows);
}

/** @param {string} text @param {"good" | "busy" | "warn" | "bad" | "plain"} tone */
export const badge = (text, tone) => h("span", { class: `badge ${tone}` }, text);

/** @param {"busy" | "warn" | "bad" | "plain"} tone @param {Children} content */
export const notice = (tone, ...content) => h("p", { class: `notice ${tone}` }, content);

/** @param {string} label @param {() => unknown} click @param {import("./dom.js").Attributes} [more] */
export function button(label, click, more) {
  return h(
    "button",
    { type: "button", class: "button", "data-key": label, on: { click }, ...more },
    label,
  );
}

/** @param {string} text */
export const command = (text) => h("code", { class: "command" }, text);

/** @param {string} title @param {Children} advice */
export function empty(title, ...advice) {
  return h(
    "div",
    { class: "empty" },
    h("strong", {}, title),
    advice.map((each) => each && h("p", {}, each)),
  );
}

/** The cause, and the fix. @param {unknown} error */
export function explain(error) {
  if (error instanceof Refusal) return [sentence(error.message), sentence(error.fix)];
  reportError(error);
  return ["The portal has a fault.", "Reload the page, or use the command line."];
}

/** @param {Child} text */
export function toast(text) {
  const message = h("p", {}, text);
  byId("toast").replaceChildren(message);
  setTimeout(() => message.remove(), toastSeconds * 1000);
}

/** Tells of the failure of something that the user asked for. @param {Promise<unknown>} work */
export const attempt = (work) =>
  work.catch((error) => {
    // One that was given up with its page is no failure.
    if (error?.name !== "AbortError") toast(explain(error).join(" "));
  });

/** To the cent, for a headline. @param {bigint} value */
export function headlineAmount(value) {
  return h("span", { title: exact(value) }, rounded(value), h("small", {}, ` ${market.currency}`));
}

/** To the millionth, with what follows the cents in a lighter shade. @param {Api.Money | bigint | null} value */
export function amount(value) {
  if (value === null) return "–";
  const figure = exact(typeof value === "string" ? micros(value) : value);
  return h(
    "span",
    { class: "amount" },
    figure.slice(0, -4),
    h("small", { class: "fraction" }, figure.slice(-4)),
  );
}

/** @param {Api.Time} time */
export const timeAgo = (time) => h("time", { datetime: time, title: moment(time) }, ago(time));

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell
 * @property {string} [class] "number" aligns right, and "minor" is left out on a phone.
 */

/**
 * @template Row
 * @param {string} kind "stacked" makes each row a block on a phone.
 * @param {Row[]} rows @param {(row: Row) => string} keyOf @param {(Column<Row> | false)[]} wanted
 */
export function table(kind, rows, keyOf, wanted) {
  const columns = wanted.filter((column) => column !== false);
  const titles = columns.map((column) =>
    h("th", { scope: "col", class: column.class }, column.title),
  );
  const body = rows.map((row) => {
    const cells = columns.map((column) =>
      h("td", { class: column.class, "data-title": column.title }, column.cell(row)),
    );
    return h("tr", { "data-key": keyOf(row) }, cells);
  });
  const whole = h(
    "table",
    { class: kind },
    h("thead", {}, h("tr", {}, titles)),
    h("tbody", {}, body),
  );
  return h("div", { class: "table" }, whole);
}

/**
 * Radio buttons in a row.
 * @template {string} Value
 * @param {string} name @param {[Value, string][]} options @param {Value} chosen
 * @param {(value: Value) => void} choose
 */
export function choice(name, options, chosen, choose) {
  const labels = options.map(([value, text]) => {
    const on = { change: () => choose(value) };
    return h(
      "label",
      { "data-key": value },
      h("input", { type: "radio", name, checked: value === chosen, on }),
      text,
    );
  });
  return h("div", { class: "choice", role: "radiogroup", "aria-label": name }, labels);
}

/** @param {string[][]} options Each is a value and its text. @param {import("./dom.js").Attributes} more */
export function select(options, more) {
  return h(
    "select",
    more,
    options.map(([value, text]) => h("option", { value }, text)),
  );
}

/** @param {string | null} all The first option, if there is one for no month. @param {string} [label] @param {() => void} [change] */
export function monthSelect(all, label, change) {
  const periods = Array.from({ length: monthsOffered }, (_, ago) => period(ago));
  const options = periods.map((each) => [each, month(each)]);
  return select(all ? [["", all], ...options] : options, { "aria-label": label, on: { change } });
}

/**
 * Steps through a list's pages, and remembers the way back.
 * @param {() => void} reload
 */
export function pager(reload) {
  /** @type {string[]} */
  const trail = [];
  /** @param {string} label @param {boolean} possible @param {() => unknown} move */
  function step(label, possible, move) {
    const click = () => {
      if (!possible) return;
      possible = false; // Until the page has come.
      move();
      reload();
    };
    // A disabled button would drop the focus.
    return button(label, click, { "aria-disabled": String(!possible) });
  }
  return {
    after: () => trail.at(-1),
    reset: () => trail.splice(0),
    /** @param {string | null} next */
    buttons: (next) =>
      (trail.length > 0 || next !== null) &&
      h(
        "footer",
        { class: "pager" },
        h("span", { class: "quiet" }, `Page ${trail.length + 1}`),
        step("Previous", trail.length > 0, () => trail.pop()),
        step("Next", next !== null, () => trail.push(next ?? "")),
      ),
  };
}

/** Resolves to whether the user said yes. @param {string} title @param {Child} text @param {string} no @param {string} yes @param {AbortSignal} signal @returns {Promise<boolean>} */
export function confirmed(title, text, no, yes, signal) {
  const dialog = h("dialog", { "aria-label": title });
  const answers = [
    button(no, () => dialog.close()),
    button(yes, () => dialog.close(yes), { class: "button danger" }),
  ];
  patch(
    dialog,
    h("h2", {}, title),
    h("p", { class: "question" }, text),
    h("div", { class: "controls" }, answers),
  );
  document.body.append(dialog);
  dialog.showModal();
  signal.addEventListener("abort", () => dialog.close());
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === yes);
    };
  });
}
