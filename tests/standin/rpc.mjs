// CometBFT's JSON-RPC, and the faults that a test can inject into it.
import { fromBase64, fromHex, toBase64, toHex } from "@cosmjs/encoding";
import { BaseAccount } from "cosmjs-types/cosmos/auth/v1beta1/auth";
import { QueryAccountRequest, QueryAccountResponse } from "cosmjs-types/cosmos/auth/v1beta1/query";
import { SimulateRequest, SimulateResponse } from "cosmjs-types/cosmos/tx/v1beta1/service";
import { verdictOf } from "./chain.mjs";
import { ESCROW_OF_ORDER } from "./settlement.mjs";
import { rulesOf } from "./state.mjs";
import { decode } from "./transaction.mjs";

/** @import {Chain} from "./chain.mjs" */
/** @import {Fields, State} from "./state.mjs" */
/** How one endpoint differs from a sound node. @typedef {{down?: boolean, garbled?: boolean, chainId?: string, catchingUp?: boolean, frozen?: State}} Quirks */

const need = rulesOf("sdk");

export class RpcError extends Error {}
export class LostReply extends Error {}

/** @param {State} state @param {string} key */
function storedBytes(state, key) {
  if (!state.entries.has(key)) return null;
  if (key.startsWith(ESCROW_OF_ORDER)) return Buffer.from(state.get(key));
  if (!/^hpc\/[ -"]$/.test(key)) return Buffer.from(state.entries.get(key) ?? "");
  const counter = Buffer.alloc(8);
  counter.writeBigUInt64BE(BigInt(state.get(key)));
  return counter;
}

/** @param {State} state @param {Uint8Array} request */
function accountBytes(state, request) {
  const { address } = QueryAccountRequest.decode(request);
  const found = state.account(address);
  need(found, 22, `account ${address} not found`);
  const account = BaseAccount.fromPartial({
    address,
    accountNumber: BigInt(found.number),
    sequence: BigInt(found.sequence),
  });
  return QueryAccountResponse.encode({
    account: { typeUrl: BaseAccount.typeUrl, value: BaseAccount.encode(account).finish() },
  }).finish();
}

export class Rpc {
  /** Each strikes once, at the next new transaction of its signer that holds such a message. @type {{kind: string, signer: string, message?: string}[]} */
  faults = [];
  /** @type {Record<string, Quirks>} */
  endpoints = {};

  /** @param {Chain} chain */
  constructor(chain) {
    this.chain = chain;
  }

  /** @param {Quirks} quirks */
  status({ chainId, catchingUp, frozen }) {
    const { height, stamp } = frozen ?? this.chain.latest;
    return {
      node_info: { network: chainId ?? this.chain.id, other: { tx_index: "on" } },
      sync_info: {
        latest_block_height: String(height),
        latest_block_time: stamp,
        catching_up: catchingUp ?? false,
      },
    };
  }

  /** @param {State} state @param {string} path @param {Uint8Array} data */
  read(state, path, data) {
    if (path === "/cosmos.auth.v1beta1.Query/Account") return accountBytes(state, data);
    if (path === "/cosmos.tx.v1beta1.Service/Simulate") {
      // A failure keeps only its log.
      const { code, log, gas } = verdictOf(() => ({
        gas: this.chain.simulate(SimulateRequest.decode(data).txBytes),
      }));
      need(code === 0, 6, `rpc error: code = Unknown desc = ${log}: unknown request`);
      return SimulateResponse.encode({ gasInfo: { gasWanted: 0n, gasUsed: BigInt(gas) } }).finish();
    }
    const store = /^\/store\/(hpc|settlement)\/key$/.exec(path);
    need(store, 6, "unknown query path");
    return storedBytes(state, `${store?.[1]}/${Buffer.from(data).toString("latin1")}`);
  }

  /** @param {Quirks} quirks @param {Fields} params */
  abci_query({ frozen }, { path, data, height }) {
    const latest = frozen ?? this.chain.latest;
    const wanted = Number(height) || latest.height;
    const state = wanted === latest.height ? latest : this.chain.history.get(wanted);
    if (!state || wanted > latest.height)
      return { response: { code: 0, log: "version does not exist", value: null, height } };
    const response = verdictOf(() => {
      const value = this.read(state, path, fromHex(data));
      return { value: value && toBase64(value) };
    });
    return { response: { log: "", ...response, proofOps: null, height: String(wanted) } };
  }

  /** @param {Quirks} _ @param {Fields} params */
  broadcast_tx_sync(_, params) {
    const { chain } = this;
    return verdictOf(() => {
      const tx = decode(fromBase64(params.tx));
      if (chain.cache.has(tx.hash)) throw new RpcError("tx already exists in cache");
      const index = this.faults.findIndex(
        ({ signer, message }) =>
          signer === tx.signer && tx.messages.some(({ name }) => name === (message ?? name)),
      );
      const fault = index < 0 ? "" : this.faults.splice(index, 1)[0].kind;
      if (fault === "full_mempool")
        throw new RpcError("mempool is full: number of txs 5000 (max: 5000)");
      if (fault === "wrong_sequence") {
        // Someone else has used the key.
        const account = chain.state.account(tx.signer);
        chain.state.set(`auth/${tx.signer}`, { ...account, sequence: account.sequence + 1 });
      }
      chain.check(tx);
      if (fault !== "never_lands") chain.mempool.push(tx);
      if (fault === "stall") chain.rules.stalled = tx.signer;
      if (fault === "lost_reply") throw new LostReply();
      return { hash: tx.hash, data: "", log: "", codespace: "" };
    });
  }

  /** @param {Quirks} quirks @param {Fields} params */
  tx({ frozen }, params) {
    const hash = toHex(fromBase64(params.hash)).toUpperCase();
    const found = this.chain.results.get(hash);
    if (!found || found.height > (frozen?.height ?? Infinity))
      throw new RpcError(`tx (${hash}) not found`);
    return { hash, height: String(found.height), index: 0, tx_result: found.verdict };
  }
}
