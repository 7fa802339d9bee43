// Who is signed in, and whose books they read.
import { call, isRefusal, storedToken, storeToken } from "./api.js";

/**
 * @typedef {object} Viewer
 * @property {Api.Party} party
 * @property {"tenant" | "site" | "market"} scope Finance has that of the books that it reads.
 * @property {string} name Of that tenant or site.
 */

/** The ledger's, since this device's clock may be wrong. */
export const market = { currency: "", clockLead: 0 };
export const now = () => Date.now() + market.clockLead;

/** @returns {Promise<Viewer | null>} */
export async function findViewer() {
  /** @type {Api.Info} */
  const info = await call("info", { anonymous: true });
  market.currency = info.currency;
  market.clockLead = Date.parse(info.now) - Date.now();
  if (!storedToken()) return null;
  /** @type {Api.Party} */
  const party = await call("whoami");
  if (party.role === "tenant" || party.role === "site") {
    return { party, scope: party.role, name: party.name };
  }
  if (!party.reads) return { party, scope: "market", name: "" };
  /** @type {Api.Balance} */
  const { role, name } = await call("balance");
  return { party, scope: role === "site" ? "site" : "tenant", name };
}

/** Returns whether the link's code was good. @param {string} code */
export async function signIn(code) {
  try {
    /** @type {{token: string}} */
    const { token } = await call("sessions", { body: { token: code }, anonymous: true });
    await signOut();
    storeToken(token);
    return true;
  } catch (error) {
    if (isRefusal(error, "unauthenticated", "too_large")) return false;
    throw error;
  }
}

/** Returns whether the ledger has ended the session too. This browser forgets it in any case. */
export async function signOut() {
  if (!storedToken()) return true;
  const ending = call("logout", { body: {} });
  storeToken(null);
  return ending.then(
    () => true,
    (error) => isRefusal(error, "unauthenticated"),
  );
}
