// Makes the home folder of a real node: one validator, and nothing but loopback.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** @import {Fields} from "./state.mjs" */

const STAKE = "10000000000uve";
const SUPPLY = "1000000000000000uve";

// The node's defaults listen on every interface, exchange peers, and open REST, gRPC and pprof.
/** @param {{rpc: number, p2p: number, blockMs: number}} wanted */
const nodeConfig = ({ rpc, p2p, blockMs }) => `
genesis_file = "config/genesis.json"
[rpc]
laddr = "tcp://127.0.0.1:${rpc}"
pprof_laddr = ""
[p2p]
laddr = "tcp://127.0.0.1:${p2p}"
pex = false
seeds = ""
persistent_peers = ""
[statesync]
enable = false
[consensus]
timeout_commit = "${blockMs}ms"
[tx_index]
indexer = "kv"
[instrumentation]
prometheus = false
`;

const APP_CONFIG = `
pruning = "nothing"
[api]
enable = false
[grpc]
enable = false
[grpc-web]
enable = false
[telemetry]
enabled = false
`;

/** So that no setting of the user's reaches the node. @param {string} home */
export const environmentAt = (home) => ({ HOME: home, PATH: process.env.PATH });

/** @param {string} program @param {string} home
 * @param {{id: string, faucet: string, hpc: Fields, rpc: number, p2p: number, blockMs: number}} wanted */
export function makeHome(program, home, wanted) {
  /** @param {string[]} words */
  const run = (...words) =>
    execFileSync(program, [...words, "--home", home], {
      env: environmentAt(home),
      stdio: "pipe",
      encoding: "utf8",
    });
  // Given a chain id, this would ask GitHub for a genesis.
  run("genesis", "init", "validator");
  const file = join(home, "config/genesis.json");
  const genesis = JSON.parse(readFileSync(file, "utf8"));
  genesis.chain_id = wanted.id;
  // Otherwise even the validator's own first transaction is refused for lack of a second factor.
  genesis.app_state.mfa.sensitive_tx_configs = [];
  Object.assign(genesis.app_state.hpc.params, wanted.hpc);
  writeFileSync(file, JSON.stringify(genesis));

  const keyring = "--keyring-backend=test";
  run("keys", "add", "validator", keyring);
  const validator = run("keys", "show", "validator", "--address", keyring).trim();
  for (const address of [validator, wanted.faucet]) run("genesis", "add-account", address, SUPPLY);
  const terms = ["--chain-id", wanted.id, "--min-self-delegation=1", "--ip=127.0.0.1"];
  run("genesis", "gentx", "validator", STAKE, keyring, ...terms);
  run("genesis", "collect");
  writeFileSync(join(home, "config/config.toml"), nodeConfig(wanted));
  writeFileSync(join(home, "config/app.toml"), APP_CONFIG);
}
