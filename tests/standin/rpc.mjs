// Passes CometBFT's JSON-RPC on to a node, with the faults that a test injects.
import { fromBase64, toBase64 } from "@cosmjs/encoding";
import { QueryModuleVersionsResponse } from "cosmjs-types/cosmos/upgrade/v1beta1/query";
import { verdictOf } from "./state.mjs";
import { decode } from "./transaction.mjs";

/** @import {Fields} from "./state.mjs" */
/** @import {Transaction} from "./transaction.mjs" */
/** @import {RealNode} from "./real_node.mjs" */
/** @import {SimulatedNode} from "./simulated_node.mjs" */
/** How one endpoint differs from a sound node. `frozen` is the status at which it stopped.
 * @typedef {{down?: boolean, garbled?: boolean, chainId?: string, catchingUp?: boolean, frozen?: Fields, versions?: Record<string, number>}} Quirks */

export const VERSIONS_PATH = "/cosmos.upgrade.v1beta1.Query/ModuleVersions";
const ACCEPTED = { code: 0, data: "", log: "", codespace: "" };

export class RpcError extends Error {}
export class LostReply extends Error {}

/** @param {Record<string, number>} versions */
export const versionsBytes = (versions) =>
  QueryModuleVersionsResponse.encode({
    moduleVersions: Object.entries(versions).map(([name, each]) => ({
      name,
      version: BigInt(each),
    })),
  }).finish();

/** @param {Quirks} quirks */
const lastHeight = ({ frozen }) => Number(frozen?.sync_info.latest_block_height ?? Infinity);

export class Rpc {
  /** Each strikes once, at the next new transaction of its signer that holds such a message.
   * @type {{kind: string, signer: string, message?: string, first?: Fields[]}[]} */
  faults = [];
  /** @type {Record<string, Quirks>} */
  endpoints = {};
  /** Those that were taken, by hash. @type {Map<string, Transaction & {lost: boolean, result?: Fields}>} */
  taken = new Map();

  /** @param {RealNode | SimulatedNode} node */
  constructor(node) {
    this.node = node;
  }

  /** @param {Quirks} quirks */
  async status({ chainId, catchingUp, frozen }) {
    const status = frozen ?? (await this.node.call("status", {}));
    if (chainId) status.node_info.network = chainId;
    if (catchingUp) status.sync_info.catching_up = true;
    return status;
  }

  /** @param {Quirks} quirks @param {Fields} params */
  async abci_query(quirks, params) {
    const height = quirks.frozen && !Number(params.height) ? lastHeight(quirks) : params.height;
    const result = await this.node.call("abci_query", { ...params, height: String(height) });
    if (quirks.versions && params.path === VERSIONS_PATH)
      result.response.value = toBase64(versionsBytes(quirks.versions));
    return result;
  }

  /** @param {Quirks} _ @param {Fields} params */
  async broadcast_tx_sync(_, params) {
    const { code, tx } = verdictOf(() => ({ tx: decode(fromBase64(params.tx)) }));
    if (code !== 0) return this.node.call("broadcast_tx_sync", params);
    const known = this.taken.get(tx.hash);
    if (known?.lost) throw new RpcError("tx already exists in cache");
    const fault = known ? undefined : this.faultFor(tx);
    if (fault?.kind === "full_mempool")
      throw new RpcError("mempool is full: number of txs 5000 (max: 5000)");
    if (fault?.kind === "wrong_sequence") await this.node.useKey(tx.signer);
    if (fault?.kind === "outrun") await this.node.apply(fault.first ?? []);
    if (fault?.kind === "stall") await this.node.setRules({ stalled: tx.signer });
    const lost = fault?.kind === "never_lands";
    const verdict = lost ? ACCEPTED : await this.node.call("broadcast_tx_sync", params);
    if (verdict.code === 0 && !known) this.taken.set(tx.hash, { ...tx, lost });
    if (fault?.kind === "lost_reply") throw new LostReply();
    return verdict;
  }

  /** @param {Quirks} quirks @param {Fields} params */
  async tx(quirks, params) {
    const found = await this.node.call("tx", params);
    if (Number(found.height) > lastHeight(quirks))
      throw new RpcError(`tx (${found.hash}) not found`);
    return found;
  }

  /** @param {Transaction} tx */
  faultFor(tx) {
    const index = this.faults.findIndex(
      ({ signer, message }) =>
        signer === tx.signer && tx.messages.some(({ name }) => name === (message ?? name)),
    );
    return index < 0 ? undefined : this.faults.splice(index, 1)[0];
  }

  /** The transactions that came through here and are in blocks. */
  async landed() {
    const all = [];
    for (const tx of [...this.taken.values()]) {
      const hash = Buffer.from(tx.hash, "hex").toString("base64");
      tx.result ??= await this.node.call("tx", { hash }).catch(() => undefined);
      if (!tx.result) continue;
      const { code, log, gas_used } = tx.result.tx_result;
      const messages = tx.messages.map(({ name, fields }) => ({ ...fields, name }));
      all.push({ signer: tx.signer, fee: tx.fee, gas: Number(gas_used), code, log, messages });
    }
    return all;
  }
}
