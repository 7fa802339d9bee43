// x/settlement: escrows, usage that is billed as often as it is sent, and rewards.
import { fromBech32 } from "@cosmjs/encoding";
import { rulesOf, uve, uveIn } from "./state.mjs";

/** @import {Fields, Handler, State} from "./state.mjs" */

const need = rulesOf("settlement");
export const ESCROW = "settlement/\x01";
export const ESCROW_OF_ORDER = "settlement/\x02";
export const USAGE = "settlement/\x0a";
const USAGE_OF_ORDER = "settlement/\x0b";
export const NEXT_ESCROW = "settlement/\x0d";
export const NEXT_REWARD = "settlement/\x0f";
export const REWARDS = "settlement/\x11";
const HOLDING = ["pending", "active", "disputed"];

/** @param {State} state @param {string} id */
function escrowAt(state, id) {
  const escrow = state.get(ESCROW + id);
  need(escrow, 1501, "escrow not found");
  return escrow;
}

/** @param {State} state @param {string} order */
function activeEscrowOf(state, order) {
  const escrow = escrowAt(state, state.get(ESCROW_OF_ORDER + order));
  need(escrow.state === "active", 1519, "escrow is not active");
  return escrow;
}

/** @param {State} state @param {Fields} escrow @param {string} end */
function giveBack(state, escrow, end) {
  state.credit(escrow.depositor, uveIn(escrow.balance));
  state.set(ESCROW + escrow.escrow_id, { ...escrow, state: end, balance: [] });
}

/** @param {string} address */
const rewardsOf = (address) =>
  REWARDS + Buffer.from(fromBech32(address, address.length).data).toString("latin1");

/** It reads every reward ever made, and rewrites those that are unclaimed.
 * @param {State} state @param {string} address @param {number} coins */
function reward(state, address, coins) {
  const entries = state.get(rewardsOf(address))?.reward_entries ?? [];
  state.gas += 1600 * (state.get(NEXT_REWARD) ?? 1) + 5700 * entries.length;
  if (coins === 0) return;
  entries.push({ distribution_id: `usage-${state.count(NEXT_REWARD)}`, amount: uve(coins) });
  state.set(rewardsOf(address), { address, reward_entries: entries });
}

/** @type {Record<string, Handler>} */
export const handlers = {
  MsgCreateEscrow(state, { sender, order_id, amount, expires_in }) {
    need(
      order_id && uveIn(amount) > 0 && expires_in >= 3600 && expires_in <= 31_536_000,
      1500,
      "invalid escrow",
    );
    need(!state.get(ESCROW_OF_ORDER + order_id), 1502, "escrow already exists");
    need(state.account(sender).uve >= uveIn(amount), 1504, "insufficient funds");
    state.gas += 60_000;
    state.credit(sender, -uveIn(amount));
    const escrow_id = `escrow-${state.count(NEXT_ESCROW)}`;
    const expires_at = new Date(state.time + expires_in * 1000).toISOString();
    state.set(ESCROW + escrow_id, {
      escrow_id,
      order_id,
      depositor: sender,
      amount,
      balance: amount,
      state: "pending",
      expires_at,
    });
    state.set(ESCROW_OF_ORDER + order_id, escrow_id);
    return { escrow_id, created_at: state.seconds };
  },

  // As on the chain, anyone may send it.
  MsgActivateEscrow(state, { escrow_id, lease_id, recipient }) {
    const escrow = escrowAt(state, escrow_id);
    need(lease_id && recipient, 1500, "invalid escrow");
    need(escrow.state === "pending", 1503, "invalid state transition");
    state.gas += 24_000;
    state.set(ESCROW + escrow_id, { ...escrow, lease_id, recipient, state: "active" });
  },

  MsgRecordUsage(state, message) {
    const { order_id, usage_units, unit_price, signature } = message;
    need(
      message.lease_id &&
        message.usage_type &&
        usage_units > 0 &&
        message.period_end > message.period_start &&
        signature,
      1512,
      "invalid usage record",
    );
    need(activeEscrowOf(state, order_id).recipient === message.sender, 1505, "unauthorized");
    const cost = (BigInt(usage_units) * BigInt(unit_price.amount)) / 10n ** 18n;
    const usage_id = `usage-${state.seconds}-${state.count("usages")}`;
    const total_cost = [{ denom: unit_price.denom, amount: String(cost) }];
    state.set(USAGE + usage_id, {
      usage_id,
      order_id,
      usage_units,
      total_cost,
      provider_signature: signature,
      settled: false,
    });
    state.set(USAGE_OF_ORDER + order_id, [
      ...(state.get(USAGE_OF_ORDER + order_id) ?? []),
      usage_id,
    ]);
    return { usage_id };
  },

  MsgSettleOrder(state, { sender, order_id, is_final }) {
    const escrow = activeEscrowOf(state, order_id);
    need([escrow.depositor, escrow.recipient].includes(sender), 1505, "unauthorized");
    const ids = new Set(state.get(USAGE_OF_ORDER + order_id));
    const open = [...ids].map((id) => state.get(USAGE + id)).filter((usage) => !usage.settled);
    state.gas += 810_000 + 16_500 * ids.size;
    const cost = open.reduce((sum, usage) => sum + uveIn(usage.total_cost), 0);
    const balance = uveIn(escrow.balance);
    const amount = is_final ? balance : Math.min(cost, balance);
    need(amount > 0, 1506, "no usage to settle");
    for (const usage of open) {
      state.set(USAGE + usage.usage_id, { ...usage, settled: true });
      // The chain lists a record again each time that it stores it.
      state.set(USAGE_OF_ORDER + order_id, [
        ...state.get(USAGE_OF_ORDER + order_id),
        usage.usage_id,
      ]);
    }
    state.credit(escrow.recipient, amount - Math.floor(amount * 0.05) - Math.floor(amount * 0.01));
    state.set(ESCROW + escrow.escrow_id, {
      ...escrow,
      balance: uve(balance - amount),
      state: is_final ? "released" : "active",
    });
    reward(state, escrow.recipient, Math.floor(cost * 0.09));
  },

  MsgClaimRewards(state, { sender }) {
    need(state.get(rewardsOf(sender))?.reward_entries.length, 1511, "no claimable rewards");
    state.gas += 8000;
    state.set(rewardsOf(sender), { address: sender, reward_entries: [] });
  },

  MsgReleaseEscrow(state, { sender, escrow_id }) {
    const escrow = escrowAt(state, escrow_id);
    need(escrow.depositor === sender, 1505, "unauthorized");
    need(["active", "disputed"].includes(escrow.state), 1519, "escrow is not active");
    state.gas += 85_000;
    state.credit(escrow.recipient, uveIn(escrow.balance));
    state.set(ESCROW + escrow_id, { ...escrow, state: "released", balance: [] });
  },

  MsgRefundEscrow(state, { sender, escrow_id, reason }) {
    need(reason, 1500, "reason cannot be empty");
    const escrow = escrowAt(state, escrow_id);
    need([escrow.depositor, escrow.recipient].includes(sender), 1505, "unauthorized");
    need(HOLDING.includes(escrow.state), 1503, "invalid state transition");
    state.gas += 85_000;
    giveBack(state, escrow, "refunded");
  },
};

/** @param {State} state */
export function endBlock(state) {
  for (const escrow of state.all(ESCROW)) {
    if (HOLDING.includes(escrow.state) && state.time > Date.parse(escrow.expires_at))
      giveBack(state, escrow, "expired");
  }
}
