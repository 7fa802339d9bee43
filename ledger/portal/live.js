// A part of a page that loads itself, and stays up to date while the page is in sight.
/** @import { Child } from "./dom.js" */
import { isRefusal } from "./api.js";
import { h, patch } from "./dom.js";
import { button, empty, explain } from "./widgets.js";

export const retrySeconds = 3;

/** @param {number} seconds @param {AbortSignal} signal @returns {Promise<void>} */
export function rest(seconds, signal) {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", end);
      document.removeEventListener("visibilitychange", end);
      resolve();
    };
    const timer = setTimeout(() => document.hidden || end(), seconds * 1000);
    signal.addEventListener("abort", end);
    document.addEventListener("visibilitychange", end);
  });
}

/** @param {unknown} error */
export const mayPass = (error) => isRefusal(error, "unreachable", "unavailable", "internal");

/** @param {unknown} error @param {() => void} retry */
export function failure(error, retry) {
  const [cause, fix] = explain(error);
  return h(
    "div",
    { role: "alert", "data-key": "failure" },
    empty(cause, fix, button("Try again", retry)),
  );
}

export function placeholder() {
  const bars = [1, 2, 3].map(() => h("span"));
  return h(
    "div",
    { class: "placeholder", role: "img", "aria-label": "Loading", "data-key": "loading" },
    bars,
  );
}

/**
 * @template Data
 * @param {AbortSignal} leaving Ends it.
 * @param {object} how
 * @param {(signal: AbortSignal) => Promise<Data>} how.load
 * @param {(data: Data) => Child} how.draw
 * @param {(data: Data) => number | null} [how.seconds] Until the next load, or null for none.
 * @param {(error: unknown) => Child} [how.excuse] For an error that it can say more about.
 */
export function live(leaving, { load, draw, seconds, excuse }) {
  const node = h("div", { class: "live" }, placeholder());
  let round = new AbortController();
  /** @type {Data | undefined} */
  let shown;

  /** @param {AbortSignal} signal */
  async function follow(signal) {
    let isCurrent = false;
    while (!signal.aborted) {
      let pause;
      try {
        const data = await load(signal);
        if (signal.aborted) return;
        shown = data;
        isCurrent = true;
        patch(node, draw(data));
        pause = seconds?.(data);
      } catch (error) {
        if (signal.aborted) return;
        // What was right a moment ago stays, under the page's banner about the outage.
        if (!isCurrent || !isRefusal(error, "unreachable")) {
          patch(node, excuse?.(error) || failure(error, reload));
        }
        pause = mayPass(error) ? retrySeconds : null;
      }
      node.removeAttribute("aria-busy");
      if (typeof pause !== "number") return;
      await rest(pause, signal);
    }
  }

  function reload() {
    round.abort();
    round = new AbortController();
    node.setAttribute("aria-busy", "true");
    follow(AbortSignal.any([leaving, round.signal]));
  }

  queueMicrotask(reload); // After the caller has finished setting up.
  return { node, reload, redraw: () => shown !== undefined && patch(node, draw(shown)) };
}
