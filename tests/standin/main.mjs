// A stand-in for a VirtEngine node. It prints its URL, and runs until its standard input closes.
//
//   POST /NAME/          the JSON-RPC of the endpoint NAME; all show one chain
//   POST /control/VERB   what tests do: see `controls`
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { Chain, handlers } from "./chain.mjs";
import * as hpc from "./hpc.mjs";
import { LostReply, Rpc, RpcError } from "./rpc.mjs";
import * as settlement from "./settlement.mjs";
import { State } from "./state.mjs";

/** @import {Fields} from "./state.mjs" */

const BLOCK_MS = 400;
const chain = new Chain();
const rpc = new Rpc(chain);

/** @type {Record<string, (given: Fields) => unknown>} */
const controls = {
  fund: ({ address, uve }) => chain.state.credit(address, uve),
  rules: (rules) => Object.assign(chain.rules, rules),
  faults: ({ faults }) => rpc.faults.push(...faults),
  endpoint: ({ name, frozen, ...quirks }) => {
    rpc.endpoints[name] = { ...quirks, frozen: frozen ? chain.latest : undefined };
  },
  // Applies a message unsigned, as another client than ours might send it.
  apply: ({ name, ...message }) => handlers[name](chain.state, message),
  // The state of one node for another, whose clock then runs on from `aheadSeconds`.
  save: () => ({ ...chain.state, entries: [...chain.state.entries] }),
  load: ({ entries, height, time, aheadSeconds }) => {
    chain.state = new State(new Map(entries), height, time);
    chain.rules.aheadSeconds = aheadSeconds;
    chain.makeBlock();
  },
  dump: () => ({
    height: chain.state.height,
    accounts: chain.state.all("auth/"),
    clusters: chain.state.all(hpc.CLUSTER),
    offerings: chain.state.all(hpc.OFFERING),
    jobs: chain.state.all(hpc.JOB),
    escrows: chain.state.all(settlement.ESCROW),
    usage: chain.state.all(settlement.USAGE),
    payments: chain.state.all("payment/"),
    transactions: [...chain.results.values()],
    mempool: chain.mempool.length,
    faults: rpc.faults,
  }),
};

/** @param {string} endpoint @param {Fields} call */
function answer(endpoint, { id, method, params }) {
  const quirks = rpc.endpoints[endpoint] ?? {};
  if (quirks.down) throw new LostReply();
  if (quirks.garbled) return { jsonrpc: "2.0", id, result: [null] };
  try {
    const known = /** @type {const} */ (["status", "abci_query", "broadcast_tx_sync", "tx"]).find(
      (each) => each === method,
    );
    if (!known) throw new RpcError("method not found");
    return { jsonrpc: "2.0", id, result: rpc[known](quirks, params) };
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
    response.end(
      JSON.stringify((first === "control" ? controls[verb](body) : answer(first, body)) ?? {}),
    );
  } catch (error) {
    if (!(error instanceof LostReply)) throw error;
    // Half an answer, since a client sends again by itself where it got none.
    response.writeHead(200, { "content-length": 100 }).write("{", () => response.destroy());
  }
});

await once(server.listen(0, "127.0.0.1"), "listening");
setInterval(() => chain.rules.halted || chain.makeBlock(), BLOCK_MS);
process.stdin.on("end", () => process.exit()).resume();
console.log(
  `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`,
);
