// x/hpc: who may sign what, and the jobs' state machine.
import { rulesOf } from "./state.mjs";

/** @import {Fields, Handler, State} from "./state.mjs" */

const need = rulesOf("hpc");
export const CLUSTER = "hpc/\x01";
export const OFFERING = "hpc/\x02";
export const JOB = "hpc/\x03";
export const PARAMS = "hpc/\x10";
export const DEFAULT_PARAMS = { max_job_duration_seconds: 604_800, cluster_heartbeat_timeout: 300 };
const CLUSTER_STATES = ["", "pending", "active", "draining", "offline", "deregistered"];
const JOB_STATES = [
  "",
  "pending",
  "queued",
  "running",
  "completed",
  "failed",
  "cancelled",
  "timeout",
];

/** @type {Record<string, string[]>} */
const NEXT = {
  pending: ["queued", "failed", "cancelled"],
  queued: ["running", "failed", "cancelled", "timeout"],
  running: ["completed", "failed", "cancelled", "timeout"],
};

/** Without what is empty or zero. @param {Fields} fields */
const given = (fields) =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value && value.length !== 0));

/** @param {State} state */
const born = (state) => ({ created_at: state.stamp, block_height: state.height });

/** @param {State} state @param {string} key @param {number} missing @param {string} signer */
function owned(state, key, missing, signer) {
  const found = state.get(key);
  need(found, missing, "not found");
  need(found.provider_address === signer, 2118, "unauthorized");
  return found;
}

/** @param {State} state @param {Fields} job @param {string} next @param {string} message */
function move(state, job, next, message, exitCode = 0) {
  need(NEXT[job.state]?.includes(next), 2107, `invalid transition from ${job.state} to ${next}`);
  const moment = { queued: "queued_at", running: "started_at" }[next] ?? "completed_at";
  state.set(JOB + job.job_id, {
    ...job,
    state: next,
    status_message: message || undefined,
    exit_code: exitCode || undefined,
    [moment]: state.stamp,
  });
}

/** @type {Record<string, Handler>} */
export const handlers = {
  MsgRegisterCluster(state, message) {
    need(message.name && message.region && message.total_nodes >= 1, 2100, "invalid cluster");
    const cluster_id = `HPC-${state.count("hpc/\x20")}`;
    state.set(CLUSTER + cluster_id, { cluster_id, ...message, state: "pending", ...born(state) });
    return { cluster_id };
  },

  MsgUpdateCluster(state, message) {
    const cluster = owned(state, CLUSTER + message.cluster_id, 2101, message.provider_address);
    state.set(CLUSTER + message.cluster_id, {
      ...cluster,
      ...given({ ...message, state: CLUSTER_STATES[message.state] }),
    });
  },

  MsgCreateOffering(state, message) {
    owned(state, CLUSTER + message.cluster_id, 2101, message.provider_address);
    need(
      message.name && message.queue_options.length > 0 && message.max_runtime_seconds >= 60,
      2103,
      "invalid offering",
    );
    message.max_runtime_seconds = Math.min(message.max_runtime_seconds, Number.MAX_SAFE_INTEGER);
    const offering_id = `OFF-${state.count("hpc/\x21")}`;
    state.set(OFFERING + offering_id, { offering_id, ...message, active: true, ...born(state) });
    return { offering_id };
  },

  MsgUpdateOffering(state, message) {
    const key = OFFERING + message.offering_id;
    state.set(key, {
      ...owned(state, key, 2104, message.provider_address),
      ...given(message),
      active: message.active,
    });
  },

  MsgSubmitJob(state, { max_price, ...message }) {
    const { workload_spec: workload, max_runtime_seconds: runtime } = message;
    // A node cannot decode the entries of a map.
    rulesOf("sdk")(Object.keys(workload?.environment ?? {}).length === 0, 2, "tx parse error");
    need(message.queue_name && message.resources?.nodes >= 1 && runtime >= 60, 2105, "invalid job");
    need(workload?.container_image || workload?.is_preconfigured, 2105, "invalid job");
    const offering = state.get(OFFERING + message.offering_id);
    need(offering, 2104, "offering not found");
    need(offering.active, 2103, "offering is not active");
    need(
      state.get(CLUSTER + offering.cluster_id).state === "active",
      2101,
      "cluster is not active",
    );
    need(runtime <= offering.max_runtime_seconds, 2119, "runtime exceeds the offering's");
    const number = state.count("hpc/\x22");
    const job_id = `JOB-${number}`;
    state.gas += 15_000 + 1560 * number; // The scheduler reads every job.
    const { cluster_id, provider_address } = offering;
    state.set(JOB + job_id, {
      job_id,
      cluster_id,
      provider_address,
      ...given(message),
      state: "pending",
      agreed_price: max_price ?? [],
      ...born(state),
    });
    return { job_id };
  },

  MsgCancelJob(state, { requester_address, job_id }) {
    const job = state.get(JOB + job_id);
    need(job, 2106, "job not found");
    need(
      [job.customer_address, job.provider_address].includes(requester_address),
      2118,
      "unauthorized",
    );
    move(state, job, "cancelled", "Cancelled by user");
  },

  MsgReportJobStatus(state, message) {
    const job = owned(state, JOB + message.job_id, 2106, message.provider_address);
    move(state, job, JOB_STATES[message.state], message.status_message, message.exit_code);
  },
};

/** @param {State} state @param {number} gap Since the block before, in ms. */
export function endBlock(state, gap) {
  const params = state.get(PARAMS);
  for (const job of state.all(JOB)) {
    if (
      job.state === "running" &&
      state.time - Date.parse(job.started_at) >
        Math.min(job.max_runtime_seconds, params.max_job_duration_seconds) * 1000
    )
      move(state, job, "timeout", "Job exceeded maximum runtime");
  }
  for (const cluster of gap > params.cluster_heartbeat_timeout * 1000 ? state.all(CLUSTER) : []) {
    if (cluster.state === "active")
      state.set(CLUSTER + cluster.cluster_id, { ...cluster, state: "offline" });
  }
}
