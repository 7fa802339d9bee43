// A program's output as a terminal would leave it, without the colours.

// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it removes
const escapes = /\x1b(?:\[[0-?]*[ -/]*[@-~]?|\][^\x07\x1b\n]*\x07?|[ -/]*[0-~])/g;

/** @param {string} output */
export function asPlainText(output) {
  // A progress bar redraws its line after a carriage return.
  const lines = output.split("\n").map((line) => line.split("\r").findLast(Boolean) ?? "");
  return lines
    .join("\n")
    .replace(escapes, "")
    .replace(/[^\P{Cc}\n\t]/gu, "");
}
