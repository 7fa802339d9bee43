// Saves what comes from the ledger in pieces. A file appears only once it is whole.
import { Refusal } from "./api.js";
import { h, patch } from "./dom.js";
import { attempt, button } from "./widgets.js";
import { printable, size } from "./wording.js";

export const downloadBytesMax = 2 ** 30;
const linkSeconds = 60;

/** @param {Blob} blob */
export function linkTo(blob) {
  const url = URL.createObjectURL(blob);
  setTimeout(() => URL.revokeObjectURL(url), linkSeconds * 1000);
  return url;
}

/** @param {string} name @param {BlobPart[]} parts */
export function save(name, parts) {
  // With this type no browser shows a tenant's file as a page of ours.
  const href = linkTo(new Blob(parts, { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
}

/** Shows each download under way, with a button that stops it. @param {AbortSignal} leaving */
export function downloads(leaving) {
  const node = h("div", { class: "downloads" });

  /** @param {string} name @param {(signal: AbortSignal) => AsyncIterable<BlobPart>} pieces */
  async function collect(name, pieces) {
    const stop = new AbortController();
    const signal = AbortSignal.any([leaving, stop.signal]);
    const line = node.appendChild(h("p", { class: "notice busy" }));
    const parts = [];
    let bytes = 0;
    const tell = () =>
      patch(
        line,
        h("span", {}, `Fetching ${printable(name)}: ${size(bytes)}`),
        button("Stop", () => stop.abort()),
      );
    try {
      tell();
      for await (const piece of pieces(signal)) {
        const part = new Blob([piece]);
        parts.push(part);
        bytes += part.size;
        if (bytes > downloadBytesMax) {
          const cause = `the portal downloads at most ${size(downloadBytesMax)}`;
          throw new Refusal({ reason: "too_large", cause, fix: "use the command line" });
        }
        tell();
      }
      save(name, parts);
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      line.remove();
    }
  }

  /** @type {typeof collect} */
  const start = async (name, pieces) => void (await attempt(collect(name, pieces)));
  return { node, start };
}
