// Answers for the simulated chain as a node would.
import { fromBase64, fromHex, toBase64, toHex } from "@cosmjs/encoding";
import { BaseAccount } from "cosmjs-types/cosmos/auth/v1beta1/auth";
import { QueryAccountRequest, QueryAccountResponse } from "cosmjs-types/cosmos/auth/v1beta1/query";
import { QueryBalanceRequest, QueryBalanceResponse } from "cosmjs-types/cosmos/bank/v1beta1/query";
import { Chain, handlers } from "./chain.mjs";
import { PARAMS } from "./hpc.mjs";
import { LostReply, RpcError, VERSIONS_PATH, versionsBytes } from "./rpc.mjs";
import { ESCROW_OF_ORDER, NEXT_ESCROW, NEXT_REWARD } from "./settlement.mjs";
import { rulesOf, State, verdictOf } from "./state.mjs";
import { accountNumber, decode } from "./transaction.mjs";

/** @import {Fields} from "./state.mjs" */

const need = rulesOf("sdk");
const BLOCK_MS = 400;

/** @param {State} state @param {string} key */
function storedBytes(state, key) {
  if (!state.entries.has(key)) return null;
  if (key.startsWith(ESCROW_OF_ORDER)) return Buffer.from(state.get(key));
  if (!/^hpc\/[ -"]$/.test(key) && key !== NEXT_ESCROW && key !== NEXT_REWARD)
    return Buffer.from(state.entries.get(key) ?? "");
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
    accountNumber: accountNumber(found),
    sequence: BigInt(found.sequence),
  });
  return QueryAccountResponse.encode({
    account: { typeUrl: BaseAccount.typeUrl, value: BaseAccount.encode(account).finish() },
  }).finish();
}

export class SimulatedNode {
  down = false;

  /** @param {string} id @param {Fields} hpc Parameters of x/hpc. */
  constructor(id, hpc) {
    this.chain = new Chain(id);
    this.chain.state.set(PARAMS, hpc);
    setInterval(() => this.down || this.chain.rules.halted || this.chain.makeBlock(), BLOCK_MS);
  }

  /** @param {string} method @param {Fields} params @returns {Promise<Fields>} */
  async call(method, params) {
    if (this.down) throw new LostReply();
    if (method === "status") return this.status();
    if (method === "abci_query") return { response: this.query(params) };
    if (method === "tx") return this.find(toHex(fromBase64(params.hash)).toUpperCase());
    return verdictOf(() => {
      const tx = decode(fromBase64(params.tx));
      if (this.chain.cache.has(tx.hash)) throw new RpcError("tx already exists in cache");
      this.chain.take(tx);
    });
  }

  status() {
    const { height, stamp } = this.chain.latest;
    return {
      node_info: { network: this.chain.id, other: { tx_index: "on" } },
      sync_info: { latest_block_height: String(height), latest_block_time: stamp },
    };
  }

  /** @param {State} state @param {string} path @param {Uint8Array} data */
  read(state, path, data) {
    if (path === "/cosmos.auth.v1beta1.Query/Account") return accountBytes(state, data);
    if (path === "/cosmos.bank.v1beta1.Query/Balance") {
      const { address, denom } = QueryBalanceRequest.decode(data);
      const amount = String(state.account(address)?.[denom] ?? 0);
      return QueryBalanceResponse.encode({ balance: { denom, amount } }).finish();
    }
    if (path === VERSIONS_PATH) return versionsBytes({ bank: 4, hpc: 1, settlement: 1 });
    if (path === "/app/simulate")
      return Buffer.from(
        JSON.stringify({ gas_info: { gas_used: `${this.chain.simulate(data)}` } }),
      );
    const store = /^\/store\/(hpc|settlement)\/key$/.exec(path);
    need(store, 6, "unknown query path");
    return storedBytes(state, `${store?.[1]}/${Buffer.from(data).toString("latin1")}`);
  }

  /** @param {Fields} params */
  query({ path, data, height }) {
    const wanted = Number(height) || this.chain.latest.height;
    const state = this.chain.history.get(wanted);
    if (!state) return { code: 0, log: "version does not exist", value: null, height };
    const response = verdictOf(() => {
      const value = this.read(state, path, fromHex(data));
      return { value: value && toBase64(value) };
    });
    return { log: "", ...response, proofOps: null, height: String(wanted) };
  }

  /** @param {string} hash */
  find(hash) {
    const found = this.chain.results.get(hash);
    if (!found) throw new RpcError(`tx (${hash}) not found`);
    return { hash, height: String(found.height), index: 0, tx_result: found.verdict };
  }

  /** @param {Fields} given */
  async fund({ key, uve }) {
    this.chain.state.credit(key.address, uve);
  }

  /** Unsigned, and at once. @param {Fields[]} messages */
  async apply(messages) {
    return messages.map(({ kind, ...fields }) => handlers[kind](this.chain.state, fields) ?? {});
  }

  /** As if someone else had sent a transaction with it. @param {string} address */
  async useKey(address) {
    const account = this.chain.state.account(address);
    this.chain.state.set(`auth/${address}`, { ...account, sequence: account.sequence + 1 });
  }

  /** @param {Fields} rules */
  async setRules(rules) {
    Object.assign(this.chain.rules, rules);
  }

  async stop() {
    this.down = true;
    this.chain.mempool = [];
    this.chain.cache.clear();
  }

  /** @param {number} seconds For which it was down. Nobody waits for them. */
  async start(seconds) {
    this.chain.rules.aheadSeconds += seconds;
    this.down = false;
  }

  /** @param {string} prefix @returns {Promise<Fields[]>} */
  async all(prefix) {
    return this.chain.state.all(prefix);
  }

  /** @param {string} address @returns {Promise<number>} */
  async balance(address) {
    return this.chain.state.account(address).uve;
  }

  /** Its state, for another node. */
  save() {
    return { ...this.chain.state, entries: [...this.chain.state.entries] };
  }

  /** @param {Fields} saved With `aheadSeconds`, from which the clock runs on. */
  load({ entries, height, time, aheadSeconds }) {
    const { chain } = this;
    chain.state = new State(
      new Map([[PARAMS, chain.state.entries.get(PARAMS)], ...entries]),
      height,
      time,
    );
    chain.state.set(NEXT_ESCROW, chain.state.all(ESCROW_OF_ORDER).length + 1);
    chain.rules.aheadSeconds = aheadSeconds;
    chain.makeBlock();
  }
}
