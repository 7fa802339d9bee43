// Times, sizes and counts as people read them. Every time is in UTC, as the books are.
import { now } from "./session.js";

/** @param {Intl.DateTimeFormatOptions} options @returns {(time: string | number) => string} */
function dateFormat(options) {
  const format = new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", ...options });
  return (time) => format.format(new Date(time));
}

export const dayAndMonth = dateFormat({ day: "numeric", month: "short" });
export const date = dateFormat({ dateStyle: "medium" });
export const shortMonth = dateFormat({ month: "short" });
export const month = dateFormat({ month: "long", year: "numeric" });
const clock = dateFormat({ timeStyle: "medium" });

/** @param {string | number} time */
export const moment = (time) => `${date(time)}, ${clock(time)} UTC`;

/** "2026-03", so many months ago. @param {number} ago */
export function period(ago) {
  const today = new Date(now());
  const first = Date.UTC(today.getUTCFullYear(), today.getUTCMonth() - ago);
  return new Date(first).toISOString().slice(0, 7);
}

/** @param {number} number @param {string} [noun] */
export function count(number, noun) {
  const figure = number.toLocaleString("en");
  return noun ? `${figure} ${noun}${number === 1 ? "" : "s"}` : figure;
}

/** In its two largest units. @param {number} seconds */
export function duration(seconds) {
  const whole = Math.max(0, Math.floor(seconds));
  const figures = [whole / 86_400, (whole / 3600) % 24, (whole / 60) % 60, whole % 60];
  const parts = figures.map((figure, at) => {
    const number = Math.floor(figure);
    return number === 0
      ? ""
      : [count(number, "day"), `${number} h`, `${number} min`, `${number} s`][at];
  });
  const first = parts.findIndex(Boolean);
  return first < 0
    ? "0 s"
    : parts
        .slice(first, first + 2)
        .join(" ")
        .trim();
}

/** @param {Api.Time} time */
export function ago(time) {
  const minutes = Math.floor((now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 24 * 60 ? `${Math.floor(minutes / 60)} h ago` : date(time);
}

/** @param {number} bytes */
export function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  const figure = (bytes / 1024 ** power).toLocaleString("en", { maximumFractionDigits: 1 });
  return `${figure} ${units[power]}`;
}

/** @param {number} mib */
export const memory = (mib) => size(mib * 2 ** 20);

/** @param {number} seconds */
export function hours(seconds) {
  const digits =
    Math.abs(seconds) < 360_000 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 };
  return (seconds / 3600).toLocaleString("en", digits);
}

/** @param {string} text */
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** The ledger's phrases start small and have no full stop. @param {string} phrase */
export const sentence = (phrase) => phrase && capitalized(phrase).replace(/[^.]$/, "$&.");

/** Shows the characters that could hide or reorder a name's parts. @param {string} text */
export const printable = (text) => text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, "\ufffd");
