// The mempool and the blocks.
import { TxMsgData } from "cosmjs-types/cosmos/base/abci/v1beta1/abci";
import * as hpc from "./hpc.mjs";
import * as settlement from "./settlement.mjs";
import { rulesOf, State, verdictOf } from "./state.mjs";
import { admit, decode, encodeResponse } from "./transaction.mjs";

/** @import {Fields} from "./state.mjs" */
/** @import {Transaction} from "./transaction.mjs" */

const HEIGHTS_KEPT = 400;
export const handlers = { ...hpc.handlers, ...settlement.handlers };

export class Chain {
  state = new State(new Map(), 1, Date.now());
  history = new Map([[1, this.state.copy()]]);
  /** @type {Transaction[]} */
  mempool = [];
  /** The hashes that were ever taken in. @type {Set<string>} */
  cache = new Set();
  /** Those in blocks, by hash. @type {Map<string, Fields>} */
  results = new Map();

  /** What a test can change. */
  rules = {
    minGasPrice: 0.025,
    aheadSeconds: 0,
    /** Blocks take no transaction of this signer. */
    stalled: "",
    /** No block is made. */
    halted: false,
    /** Messages that fail: of this type, for this job, perhaps only in a block. @type {{name: string, job: string, unforeseen?: boolean}[]} */
    refused: [],
  };

  /** @param {string} id */
  constructor(id) {
    this.id = id;
  }

  get latest() {
    return this.history.get(this.state.height) ?? this.state;
  }

  /** Applies all of the messages to a copy of the state. @param {State} before @param {Transaction} tx @param {boolean} inBlock */
  execute(before, tx, inBlock) {
    const state = before.copy();
    const responses = tx.messages.map(({ typeUrl, name, fields }, index) => {
      const { code, codespace, log, ...response } = verdictOf(() => {
        const job = fields.job_id ?? fields.order_id;
        const refused = this.rules.refused.some(
          (rule) => rule.name === name && rule.job === job && (inBlock || !rule.unforeseen),
        );
        rulesOf("hpc")(!refused, 2105, "refused for the test");
        return handlers[name](state, fields);
      });
      rulesOf(codespace)(
        code === 0,
        code,
        `failed to execute message; message index: ${index}: ${log}`,
      );
      return encodeResponse(typeUrl, response);
    });
    const data = TxMsgData.encode(TxMsgData.fromPartial({ msgResponses: responses })).finish();
    return { state, data, gas: 48_000 + 10 * tx.bytes.length + state.gas };
  }

  /** The state with the mempool's fees and sequence numbers taken. */
  checkState() {
    const state = this.state.copy();
    for (const tx of this.mempool) verdictOf(() => admit(state, tx, this.id));
    return state;
  }

  /** @param {Uint8Array} bytes */
  simulate(bytes) {
    const [tx, state] = [decode(bytes), this.checkState()];
    admit(state, tx, this.id);
    return this.execute(state, tx, false).gas;
  }

  /** @param {Transaction} tx */
  take(tx) {
    const price = this.rules.minGasPrice;
    rulesOf("undefined")(
      tx.fee >= tx.gas * price,
      1,
      `insufficient fee: min gas prices ${price}uve, got ${tx.fee}uve`,
    );
    admit(this.checkState(), tx, this.id);
    this.cache.add(tx.hash);
    this.mempool.push(tx);
  }

  /** @param {Transaction} tx */
  deliver(tx) {
    if (verdictOf(() => admit(this.state, tx, this.id)).code !== 0) return;
    const verdict = verdictOf(() => {
      const { state, data, gas } = this.execute(this.state, tx, true);
      rulesOf("sdk")(gas <= tx.gas, 11, `out of gas; gasWanted: ${tx.gas}, gasUsed: ${gas}`);
      this.state = state;
      return { data: Buffer.from(data).toString("base64"), gas_used: String(gas) };
    });
    this.results.set(tx.hash, { height: this.state.height, verdict });
  }

  makeBlock() {
    const time = Math.max(this.state.time + 1, Date.now() + this.rules.aheadSeconds * 1000);
    const gap = time - this.state.time;
    this.state = new State(this.state.entries, this.state.height + 1, time);
    for (const tx of this.mempool.splice(0)) {
      if (tx.signer !== this.rules.stalled) this.deliver(tx);
      else if (tx.timeout >= this.state.height) this.mempool.push(tx);
    }
    hpc.endBlock(this.state, gap);
    settlement.endBlock(this.state);
    this.history.set(this.state.height, this.state.copy());
    this.history.delete(this.state.height - HEIGHTS_KEPT);
  }
}
