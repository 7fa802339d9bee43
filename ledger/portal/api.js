// Calls the ledger. The token goes in a header, which no other site can make a browser send.

const patienceSeconds = 20;
const pagesMax = 100_000;
const root = new URL("..", import.meta.url);
const storageKey = `spillway session ${root.pathname}`;

export class Refusal extends Error {
  /** @param {Api.Problem} problem */
  constructor({ reason, cause, fix }) {
    super(cause);
    this.reason = reason;
    this.fix = fix ?? "";
  }
}

/** @param {unknown} error @param {string[]} reasons */
export const isRefusal = (error, ...reasons) =>
  error instanceof Refusal && reasons.includes(error.reason);

/** It tells of "reachable", "unreachable", "unauthenticated" and another tab's "token". */
export const news = new EventTarget();

export const storedToken = () => localStorage.getItem(storageKey);

/** @param {string | null} token */
export function storeToken(token) {
  if (token) localStorage.setItem(storageKey, token);
  else localStorage.removeItem(storageKey);
}

addEventListener("storage", ({ key }) => {
  if (key === storageKey || key === null) news.dispatchEvent(new Event("token"));
});

/** @typedef {Record<string, string | number | null | undefined>} Query */
/** @typedef {{query?: Query, body?: object, signal?: AbortSignal, anonymous?: boolean}} Call */

/** The path with those of the parameters that are not empty. @param {string} path @param {Query} query */
export function withQuery(path, query) {
  const pairs = Object.entries(query)
    .filter(([, value]) => (value ?? "") !== "")
    .map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`);
  return pairs.length > 0 ? `${path}?${pairs.join("&")}` : path;
}

/** A call with a body is a POST. @param {string} path @param {Call} call */
export async function callForBytes(path, { query = {}, body, signal, anonymous } = {}) {
  const token = anonymous ? null : storedToken();
  const deadline = AbortSignal.timeout(1000 * (patienceSeconds + Number(query.wait ?? 0)));
  let response;
  let bytes;
  try {
    response = await fetch(withQuery(`${root}v1/${path}`, query), {
      method: body ? "POST" : "GET",
      body: body && JSON.stringify(body),
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      signal: AbortSignal.any(signal ? [signal, deadline] : [deadline]),
    });
    bytes = new Uint8Array(await response.arrayBuffer());
  } catch {
    signal?.throwIfAborted();
  }
  // An error page of another type is a proxy's.
  const answered = response?.ok || response?.headers.get("Content-Type")?.includes("problem+json");
  news.dispatchEvent(new Event(bytes && answered ? "reachable" : "unreachable"));
  if (!bytes || !answered) {
    throw new Refusal({
      reason: "unreachable",
      cause: "the ledger is not answering",
      fix: "check your connection; jobs run on without it",
    });
  }
  if (response?.ok) return bytes;
  if (response?.status === 401 && token && token === storedToken()) {
    news.dispatchEvent(new Event("unauthenticated"));
  }
  throw new Refusal(parseJson(bytes));
}

/** @param {Uint8Array} bytes */
export const parseJson = (bytes) => JSON.parse(new TextDecoder().decode(bytes));

/** @template T @param {string} path @param {Call} [how] @returns {Promise<T>} */
export const call = async (path, how) => parseJson(await callForBytes(path, how));

/** The items of each page of a list. @param {string} path @param {Query} query @param {AbortSignal} signal */
export async function* pagesOf(path, query, signal) {
  /** @type {string | null} */
  let after = "";
  for (let pages = 0; after !== null; pages++) {
    if (pages === pagesMax) {
      const cause = "the list is too long for the portal";
      throw new Refusal({ reason: "too_large", cause, fix: "use the command line" });
    }
    /** @type {Api.Page<ReturnType<typeof parseJson>>} */
    const { items, next } = await call(path, { query: { ...query, after }, signal });
    yield items;
    after = next;
  }
}

/** What a signed document says. The portal checks no signature. @param {string} signed */
export const payloadOf = (signed) => parseJson(fromBase64url(signed.split(".")[1]));

/** @param {string} text */
export function fromBase64url(text) {
  const binary = atob(text.replaceAll("-", "+").replaceAll("_", "/"));
  return Uint8Array.from(binary, (each) => each.charCodeAt(0));
}
