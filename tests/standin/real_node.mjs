// Runs a real node, and does to it what tests do to the simulated one.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, openSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fromBase64, fromHex, toBase64, toHex } from "@cosmjs/encoding";
import { BaseAccount } from "cosmjs-types/cosmos/auth/v1beta1/auth";
import { QueryAccountRequest, QueryAccountResponse } from "cosmjs-types/cosmos/auth/v1beta1/query";
import { QueryBalanceRequest, QueryBalanceResponse } from "cosmjs-types/cosmos/bank/v1beta1/query";
import { MsgSend } from "cosmjs-types/cosmos/bank/v1beta1/tx";
import { TxMsgData } from "cosmjs-types/cosmos/base/abci/v1beta1/abci";
import { environmentAt, makeHome } from "./real_home.mjs";
import { LostReply, RpcError } from "./rpc.mjs";
import { Signer } from "./signer.mjs";
import { uve } from "./state.mjs";
import { decode, decodeResponse, encodeMessage, hashOf, schema } from "./transaction.mjs";

/** @import {Fields} from "./state.mjs" */

const BLOCK_MS = 400;
const PATIENCE_MS = 120_000;
const GAS_PER_MESSAGE = 5_000_000;
const GAS_PER_BYTE = 200;

async function freePort() {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  await once(server.close(), "close");
  return port;
}

/** @template T @param {() => Promise<T>} attempt */
async function eventually(attempt) {
  for (const until = Date.now() + PATIENCE_MS; Date.now() < until; await sleep(50)) {
    try {
      return await attempt();
    } catch {}
  }
  return attempt();
}

export class RealNode {
  faucet = new Signer(randomBytes(32));
  signers = new Map([[this.faucet.address, this.faucet]]);
  home = mkdtempSync(join(tmpdir(), "spillway-node."));
  rules = { minGasPrice: 0.025, stalled: "", halted: false, refused: /** @type {Fields[]} */ ([]) };
  /** Transactions that the rules keep from the node. @type {Set<string>} */
  held = new Set();
  /** @type {import("node:child_process").ChildProcess | undefined} */
  process;
  url = "";

  /** @param {string} program @param {string} id */
  constructor(program, id) {
    this.program = program;
    this.id = id;
    process.on("exit", () => {
      this.process?.kill("SIGKILL");
      rmSync(this.home, { recursive: true, force: true, maxRetries: 5 });
    });
  }

  /** @param {string} program @param {string} id @param {Fields} hpc Parameters of x/hpc. */
  static async launch(program, id, hpc) {
    const node = new RealNode(program, id);
    const [rpc, p2p] = [await freePort(), await freePort()];
    makeHome(program, node.home, {
      id,
      faucet: node.faucet.address,
      hpc,
      rpc,
      p2p,
      blockMs: BLOCK_MS,
    });
    node.url = `http://127.0.0.1:${rpc}`;
    await node.start(0);
    return node;
  }

  async stop() {
    const running = this.process;
    this.process = undefined;
    if (running?.kill("SIGKILL")) await once(running, "exit");
  }

  /** @param {number} seconds To wait first. */
  async start(seconds) {
    await sleep(seconds * 1000);
    const file = join(this.home, "log");
    const log = openSync(file, "a");
    const price = `--minimum-gas-prices=${this.rules.minGasPrice}uve`;
    this.process = spawn(this.program, ["start", "--home", this.home, price, "--log_level=warn"], {
      env: environmentAt(this.home),
      stdio: ["ignore", log, log],
    });
    const began = Date.now();
    await eventually(async () => {
      const { sync_info } = await this.send("status", {});
      assert(sync_info.latest_block_height > 1 && Date.parse(sync_info.latest_block_time) > began);
    }).catch(() => assert.fail(`the node makes no block:\n${readFileSync(file, "utf8")}`));
  }

  /** @param {string} method @param {Fields} params @returns {Promise<Fields>} */
  async send(method, params) {
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
    const reply = await fetch(this.url, { method: "POST", body })
      .then((response) => /** @type {Promise<Fields>} */ (response.json()))
      .catch(() => Promise.reject(new LostReply()));
    if (reply.error) throw new RpcError(reply.error.data);
    return reply.result;
  }

  /** @param {string} method @param {Fields} params @returns {Promise<Fields>} */
  async call(method, params) {
    if (method === "broadcast_tx_sync" && this.holds(params)) {
      this.held.add(params.tx);
      return { code: 0 };
    }
    const log = params.path === "/app/simulate" && this.refusalOf(params.data);
    return log ? { response: { code: 6, codespace: "sdk", log } } : this.send(method, params);
  }

  /** @param {Fields} params */
  holds({ tx }) {
    const { halted, stalled } = this.rules;
    return halted || (stalled !== "" && decode(fromBase64(tx)).signer === stalled);
  }

  /** The node cannot be made to refuse a sound message, so its trial fails here. @param {string} data */
  refusalOf(data) {
    if (this.rules.refused.length === 0) return "";
    const index = decode(fromHex(data)).messages.findIndex(({ name, fields }) =>
      this.rules.refused.some(
        (rule) => rule.name === name && rule.job === (fields.job_id ?? fields.order_id),
      ),
    );
    return index < 0 ? "" : `message index: ${index}: refused for the test`;
  }

  /** @param {Fields} rules */
  async setRules(rules) {
    Object.assign(this.rules, rules);
    if (rules.minGasPrice) await this.stop().then(() => this.start(0));
    const held = [...this.held];
    this.held.clear();
    for (const tx of held) await this.call("broadcast_tx_sync", { tx });
  }

  /** @param {string} path @param {Uint8Array} data */
  async query(path, data) {
    const { response } = await this.send("abci_query", { path, data: toHex(data) });
    assert.equal(response.code, 0, response.log);
    return fromBase64(response.value ?? "");
  }

  /** @param {number} count @param {number} bytes */
  costOf(count, bytes) {
    const gas = count * GAS_PER_MESSAGE + bytes * GAS_PER_BYTE;
    return { gas, fee: Math.ceil(gas * this.rules.minGasPrice) };
  }

  /** Returns once a block holds it. @param {string} address @param {{typeUrl: string, value: Uint8Array}[]} messages */
  async transact(
    address,
    messages,
    cost = this.costOf(
      messages.length,
      messages.reduce((sum, { value }) => sum + value.length, 0),
    ),
  ) {
    const signer =
      this.signers.get(address) ?? assert.fail(`no test has given the key of ${address}`);
    const { bytes, verdict } = await eventually(async () => {
      const request = QueryAccountRequest.encode({ address }).finish();
      const { account } = QueryAccountResponse.decode(
        await this.query("/cosmos.auth.v1beta1.Query/Account", request),
      );
      const { accountNumber, sequence } = BaseAccount.decode(account?.value ?? new Uint8Array());
      const bytes = signer.sign(messages, { chainId: this.id, accountNumber, sequence, ...cost });
      const verdict = await this.send("broadcast_tx_sync", { tx: toBase64(bytes) });
      assert.doesNotMatch(verdict.log, /sequence mismatch/);
      return { bytes, verdict };
    });
    assert.equal(verdict.code, 0, verdict.log);
    const hash = toBase64(fromHex(hashOf(bytes)));
    const { tx_result } = await eventually(() => this.send("tx", { hash }));
    assert.equal(tx_result.code, 0, tx_result.log);
    return TxMsgData.decode(fromBase64(tx_result.data)).msgResponses;
  }

  /** @param {string} fromAddress @param {string} toAddress @param {number} coins */
  async transfer(fromAddress, toAddress, coins) {
    const value = MsgSend.encode({ fromAddress, toAddress, amount: uve(coins) }).finish();
    await this.transact(fromAddress, [{ typeUrl: MsgSend.typeUrl, value }], this.costOf(1, 0));
  }

  /** A negative amount includes its fee. @param {Fields} given */
  async fund({ key: { address, secp256k1 }, uve }) {
    this.signers.set(address, new Signer(fromHex(secp256k1)));
    if (uve > 0) await this.transfer(this.faucet.address, address, uve);
    else await this.transfer(address, this.faucet.address, -uve - this.costOf(1, 0).fee);
  }

  /** In one transaction. @param {Fields[]} messages */
  async apply(messages) {
    const encoded = messages.map(encodeMessage);
    return (await this.transact(encoded[0].signer, encoded)).map(decodeResponse);
  }

  /** @param {string} address */
  async useKey(address) {
    await this.transfer(address, address, 1);
  }

  /** @param {string} prefix As "STORE/BYTES". @returns {Promise<Fields[]>} */
  async all(prefix) {
    const [store, start] = prefix.split("/");
    const bytes = await this.query(`/store/${store}/subspace`, Buffer.from(start, "latin1"));
    const { pairs } = /** @type {Fields} */ (schema.lookupType("cosmos.Pairs").decode(bytes));
    return pairs.map((/** @type {Fields} */ { value }) =>
      JSON.parse(Buffer.from(value).toString()),
    );
  }

  /** @param {string} address */
  async balance(address) {
    const request = QueryBalanceRequest.encode({ address, denom: "uve" }).finish();
    const bytes = await this.query("/cosmos.bank.v1beta1.Query/Balance", request);
    return Number(QueryBalanceResponse.decode(bytes).balance?.amount);
  }
}
