// The chain's state: one map of text, which a failed transaction leaves as it was.

/** @typedef {Record<string, any>} Fields */
/** @typedef {{denom: string, amount: string}} Coin */
/** @typedef {(state: State, message: Fields) => Fields | void} Handler */

// The figures for gas, here and in the handlers, were measured on a real node.
const GAS_PER_BYTE_STORED = 36;

export class Refusal extends Error {
  /** @param {string} codespace @param {number} code @param {string} log */
  constructor(codespace, code, log) {
    super(log);
    this.verdict = { codespace, code, log };
  }
}

/** @param {string} codespace @returns {(holds: unknown, code: number, log: string) => void} */
export const rulesOf = (codespace) => (holds, code, log) => {
  if (!holds) throw new Refusal(codespace, code, log);
};

/** Runs `work`, and gives the chain's word on it. @param {() => Fields | void} work @returns {Fields} */
export function verdictOf(work) {
  try {
    return { code: 0, ...work() };
  } catch (error) {
    if (error instanceof Refusal) return error.verdict;
    throw error;
  }
}

/** As Go writes it. @param {unknown} value */
const goJson = (value) =>
  JSON.stringify(value).replace(
    /[<>&\u2028\u2029]/g,
    (each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

export class State {
  /** @param {Map<string, string>} entries @param {number} height @param {number} time In ms. */
  constructor(entries, height, time) {
    this.entries = entries;
    this.height = height;
    this.time = time;
    this.gas = 0;
  }

  copy() {
    return new State(new Map(this.entries), this.height, this.time);
  }

  get stamp() {
    return new Date(this.time).toISOString().replace(/\.?0*Z$/, "Z");
  }

  get seconds() {
    return Math.floor(this.time / 1000);
  }

  /** @param {string} key @returns {any} */
  get(key) {
    return JSON.parse(this.entries.get(key) ?? "null");
  }

  /** @param {string} key @param {unknown} value */
  set(key, value) {
    const text = goJson(value);
    if (key.startsWith("hpc/")) this.gas += GAS_PER_BYTE_STORED * text.length;
    this.entries.set(key, text);
  }

  /** @param {string} prefix @returns {Fields[]} */
  all(prefix) {
    return [...this.entries.keys()]
      .filter((key) => key.startsWith(prefix))
      .map((key) => this.get(key));
  }

  /** Gives out the next number of a series. @param {string} key */
  count(key) {
    const number = this.get(key) ?? 1;
    this.set(key, number + 1);
    return number;
  }

  /** @param {string} address */
  account(address) {
    return this.get(`auth/${address}`);
  }

  /** Adds to an account's uve, and makes the account if need be. @param {string} address @param {number} coins */
  credit(address, coins) {
    const account = this.account(address) ?? {
      address,
      number: this.count("accounts"),
      sequence: 0,
      uve: 0,
    };
    this.set(`auth/${address}`, { ...account, uve: account.uve + coins });
  }
}

/** @param {Coin[]} coins */
export const uveIn = (coins) => Number(coins.find((coin) => coin.denom === "uve")?.amount ?? 0);

/** @param {number} amount @returns {Coin[]} */
export const uve = (amount) => (amount === 0 ? [] : [{ denom: "uve", amount: String(amount) }]);
