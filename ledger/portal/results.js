// A job's folder at its site, which the ledger relays. Paths stay in base64url, as they are bytes.
import { callForBytes, fromBase64url, isRefusal, parseJson, Refusal } from "./api.js";
import { h } from "./dom.js";
import { downloadBytesMax, downloads } from "./download.js";
import { live } from "./live.js";
import { button, card, command, empty, pager, table, timeAgo } from "./widgets.js";
import { printable, size } from "./wording.js";

const pieceBytes = 2 * 2 ** 20;
const pageEntries = 50;

/** @param {Api.Job} job @param {object} fileCall @param {AbortSignal} signal */
async function send(job, fileCall, signal) {
  const job_folder = `${job.id}-${job.request.slice(0, 8)}`;
  const body = { v: 1, ticket: "", number: 0, job_folder, ...fileCall };
  const parcel = await callForBytes(`sites/${job.site}/errands`, {
    query: { wait: 60 },
    body,
    signal,
  });
  const lineEnd = parcel.includes(10) ? parcel.indexOf(10) : parcel.length;
  /** @type {Api.FileCallAnswer} */
  const { error, entries = [], more = false } = parseJson(parcel.subarray(0, lineEnd));
  if (error) throw new Refusal(error);
  return { entries, more, data: parcel.subarray(lineEnd + 1) };
}

/** @param {string} path */
const textOf = (path) => printable(new TextDecoder().decode(fromBase64url(path)));

/** @param {Api.FileEntry} entry */
const nameOf = ({ path }) => textOf(path).replace(/.*\//s, "");

/** A file that grows comes as far as it had got. @param {Api.Job} job @param {string} path @param {AbortSignal} signal */
async function* piecesOf(job, path, signal) {
  /** @param {number} offset @param {number} bytes */
  const read = (offset, bytes) =>
    send(job, { deed: "read", pieces: [{ path, offset, size: bytes }] }, signal);
  const changed = new Refusal({
    reason: "conflict",
    cause: "the file changed while it was read",
    fix: "fetch it again",
  });
  const [first] = (await read(0, 0)).entries;
  if (first.closed) throw changed;
  const total = first.size ?? 0;
  for (let offset = 0; offset < total; offset += pieceBytes) {
    const wanted = Math.min(pieceBytes, total - offset);
    const {
      entries: [now],
      data,
    } = await read(offset, wanted);
    const isSame = now.size === total && now.modified_ns === first.modified_ns;
    if (now.closed || data.length !== wanted || !(isSame || (now.size ?? 0) > total)) throw changed;
    yield data;
  }
}

/** @param {Api.Job} job @param {AbortSignal} leaving */
export function resultsCard(job, leaving) {
  /** @type {Api.FileEntry[]} */
  let folders = [];
  const saving = downloads(leaving);
  const pages = pager(() => list.reload());
  const wholeFolder = () => command(`spillway get ${job.id} results`);

  /** @param {Api.FileEntry[]} trail */
  function open(trail) {
    folders = trail;
    pages.reset();
    list.reload();
  }

  /** @param {Api.FileEntry} entry @param {Api.FileEntry[]} trail */
  function nameCell(entry, trail) {
    const name = nameOf(entry);
    /** @param {string} why */
    const inert = (why) => [h("bdi", {}, name), h("small", {}, why)];
    if (entry.closed) return inert("It cannot be read at the site");
    if (entry.kind === "folder")
      return button(`${name}/`, () => open([...trail, entry]), { class: "link name" });
    if (entry.kind === "link") return inert(`A link to ${textOf(entry.target ?? "")}`);
    if (entry.kind === "special") return inert("A special file");
    if ((entry.size ?? 0) > downloadBytesMax)
      return inert("Too large for a browser: use the command below");
    const download = () => saving.start(name, (signal) => piecesOf(job, entry.path, signal));
    return button(name, download, { class: "link name", title: "Download" });
  }

  /** @param {Api.FileEntry[]} trail */
  function breadcrumbs(trail) {
    const steps = ["Job's folder", ...trail.map(nameOf)].map((name, depth) =>
      depth === trail.length
        ? h("bdi", {}, name)
        : [button(name, () => open(trail.slice(0, depth)), { class: "link" }), " / "],
    );
    return trail.length > 0 && h("p", { class: "padded" }, steps);
  }

  const list = live(leaving, {
    load: async (signal) => {
      const trail = folders;
      const path = trail.at(-1)?.path;
      const { entries, more } = await send(
        job,
        { deed: "list", path, after: pages.after() },
        signal,
      );
      const inside = entries.filter((entry) => entry.path !== path);
      const shown = inside.slice(0, pageEntries);
      return {
        trail,
        shown,
        next: more || inside.length > pageEntries ? (shown.at(-1)?.path ?? null) : null,
      };
    },
    draw: ({ trail, shown, next }) => [
      breadcrumbs(trail),
      shown.length === 0
        ? empty("This folder is empty.")
        : table("", shown, ({ path }) => path, [
            { title: "Name", class: "wide", cell: (entry) => nameCell(entry, trail) },
            {
              title: "Changed",
              class: "minor",
              cell: ({ modified_ns = 0 }) =>
                modified_ns > 0 && timeAgo(new Date(modified_ns / 1e6).toISOString()),
            },
            {
              title: "Size",
              class: "number",
              cell: (entry) => entry.kind === "file" && size(entry.size ?? 0),
            },
          ]),
      pages.buttons(next),
      h("footer", { class: "quiet" }, "All of it at once: ", wholeFolder()),
    ],
    excuse: (error) => {
      if (!isRefusal(error, "not_found")) return null;
      return folders.length > 0
        ? [breadcrumbs(folders), empty("This folder has gone.")]
        : empty(
            "The job has no folder at the site.",
            "It gets one before it starts, and keeps it for as long as the site's terms say.",
          );
    },
  });
  return {
    node: card("Results", button("Refresh", list.reload), saving.node, list.node),
    reload: list.reload,
  };
}
