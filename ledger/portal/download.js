// Saves what comes from the ledger in pieces. A file appears only once it is whole.
import { pagesOf, Refusal } from "./api.js";
import { h, patch } from "./dom.js";
import { attempt, button } from "./widgets.js";
import { printable, size } from "./wording.js";

export const downloadBytesMax = 2 ** 30;
const linkSeconds = 60;

/** @param {string} name @param {BlobPart[]} parts */
export function save(name, parts) {
  // With this type no browser shows a tenant's file as a page of ours.
  const href = URL.createObjectURL(new Blob(parts, { type: "application/octet-stream" }));
  setTimeout(() => URL.revokeObjectURL(href), linkSeconds * 1000);
  h("a", { href, download: name }).click();
}

/** The text of a file that the ledger writes page by page. @param {string} path @param {import("./api.js").Query} query @param {AbortSignal} signal */
export async function* piecesOf(path, query, signal) {
  for await (const items of pagesOf(path, query, signal)) yield items.join("");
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
      return true;
    } catch (error) {
      if (!signal.aborted) throw error;
      return false;
    } finally {
      line.remove();
    }
  }

  /** Resolves to whether the file was saved. @type {typeof collect} */
  const start = async (name, pieces) => (await attempt(collect(name, pieces))) === true;
  return { node, start };
}
