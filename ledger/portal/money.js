// Amounts are whole millionths in a BigInt, from the ledger's text to the screen.

/** @param {Api.Money} text */
export function micros(text) {
  const [whole, fraction = ""] = text.split(".");
  return BigInt(whole + fraction.padEnd(6, "0"));
}

/** "1,234.500000" @param {bigint} amount */
export function exact(amount) {
  const size = amount < 0n ? -amount : amount;
  const fraction = String(size % 1_000_000n).padStart(6, "0");
  return `${amount < 0n ? "-" : ""}${(size / 1_000_000n).toLocaleString("en")}.${fraction}`;
}

/** Exact, without the zeros that follow the cents. @param {bigint} amount */
export const trimmed = (amount) => exact(amount).replace(/0{1,4}$/, "");

/** Half a cent goes away from zero. Less than a cent is shown in full. @param {bigint} amount */
export function rounded(amount) {
  if (-10_000n < amount && amount < 10_000n) return trimmed(amount);
  return trimmed(((amount + (amount < 0n ? -5000n : 5000n)) / 10_000n) * 10_000n);
}

/** @param {number} cents A whole number. */
export const fromCents = (cents) => BigInt(cents) * 10_000n;

/** @param {bigint[]} values */
export const sum = (values) => values.reduce((total, value) => total + value, 0n);

/** "7.7%" @param {Api.Money} rate */
export const percent = (rate) => `${exact(micros(rate)).replace(/\.?0+$/, "")}%`;
