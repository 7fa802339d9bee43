// A VirtEngine chain for tests. It prints its URL, and runs until its standard input closes. The
// chain is simulated, unless SPILLWAY_CHAIN_NODE names a real node's program.
//
//   main.mjs [JSON]      parameters of x/hpc that differ from the defaults
//   POST /NAME/          the JSON-RPC of the endpoint NAME; all show one chain
//   POST /control/VERB   what tests do: see `controls`
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import * as hpc from "./hpc.mjs";
import { RealNode } from "./real_node.mjs";
import { LostReply, Rpc, RpcError } from "./rpc.mjs";
import * as settlement from "./settlement.mjs";
import { SimulatedNode } from "./simulated_node.mjs";

/** @import {Fields} from "./state.mjs" */

const ID = "stand-in-1";
const METHODS = /** @type {const} */ (["status", "abci_query", "broadcast_tx_sync", "tx"]);
/** @type {Record<string, string>} */
const PREFIXES = {
  clusters: hpc.CLUSTER,
  offerings: hpc.OFFERING,
  jobs: hpc.JOB,
  escrows: settlement.ESCROW,
  usage: settlement.USAGE,
  rewards: settlement.REWARDS,
};

process.stdin.on("end", () => process.exit()).resume();
const program = process.env.SPILLWAY_CHAIN_NODE;
const params = { ...hpc.DEFAULT_PARAMS, ...JSON.parse(process.argv[2] ?? "{}") };
const node = program ? await RealNode.launch(program, ID, params) : new SimulatedNode(ID, params);
const rpc = new Rpc(node);

const simulated = () =>
  node instanceof SimulatedNode ? node : assert.fail("a real node's state cannot be moved");

/** @type {Record<string, (given: Fields) => unknown>} */
const controls = {
  fund: (given) => node.fund(given),
  rules: (rules) => node.setRules(rules),
  faults: ({ faults }) => rpc.faults.push(...faults),
  endpoint: async ({ name, frozen, ...quirks }) => {
    rpc.endpoints[name] = { ...quirks, frozen: frozen && (await rpc.status({})) };
  },
  // Messages of one signer, as another client than ours might send them.
  apply: ({ messages }) => node.apply(messages),
  stop: () => node.stop(),
  start: ({ seconds }) => node.start(seconds),
  save: () => simulated().save(),
  load: (saved) => simulated().load(saved),
  height: async () => Number((await rpc.status({})).sync_info.latest_block_height),
  balance: ({ address }) => node.balance(address),
  all: ({ kind }) =>
    kind === "transactions"
      ? rpc.landed()
      : kind === "faults"
        ? rpc.faults
        : node.all(PREFIXES[kind]),
};

/** @param {string} endpoint @param {Fields} call */
async function answer(endpoint, { id, method, params }) {
  const quirks = rpc.endpoints[endpoint] ?? {};
  if (quirks.down) throw new LostReply();
  if (quirks.garbled) return { jsonrpc: "2.0", id, result: [null] };
  try {
    const known = METHODS.find((each) => each === method);
    if (!known) throw new RpcError("method not found");
    return { jsonrpc: "2.0", id, result: await rpc[known](quirks, params) };
  } catch (error) {
    if (!(error instanceof RpcError)) throw error;
    return {
      jsonrpc: "2.0",
      id,
      error: { code: -32603, message: "Internal error", data: error.message },
    };
  }
}

const server = createServer(async (request, response) => {
  const [, first, verb] = (request.url ?? "").split("/");
  const body = /** @type {Fields | null} */ (await json(request).catch(() => null));
  try {
    if (!body) throw new LostReply();
    const result = await (first === "control" ? controls[verb](body) : answer(first, body));
    response.end(JSON.stringify(result ?? {}));
  } catch (error) {
    if (first === "control") return void response.writeHead(500).end(String(error));
    if (!(error instanceof LostReply)) throw error;
    // Half an answer, since a client sends again by itself where it got none.
    response.writeHead(200, { "content-length": 100 }).write("{", () => response.destroy());
  }
});

await once(server.listen(0, "127.0.0.1"), "listening");
console.log(
  `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`,
);
