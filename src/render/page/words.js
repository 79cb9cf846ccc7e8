// Numbers and frames as text.

/** @typedef {import("./selection.js").Selection} Selection */
/** @typedef {"time" | "bytes" | "count"} Unit Time is in nanoseconds. */

const SCALES = {
  time: { step: 1000, names: ["ns", "µs", "ms", "s"] },
  bytes: { step: 1024, names: ["B", "KiB", "MiB", "GiB", "TiB"] },
  count: { step: 1000, names: ["", "k", "M", "G", "T"] },
};

/** @param {number} value */
export function countText(value) {
  return Math.round(value).toLocaleString("en-US");
}

/**
 * @param {number} value
 * @param {Unit} unit
 */
export function amountText(value, unit) {
  if (!value) return "0";
  if (unit === "count" && value < 1e7) return countText(value);
  const { step, names } = SCALES[unit];
  let power = 0;
  for (; value >= step - 0.05 && power < names.length - 1; power++) value /= step;
  return `${value < 1000 ? Number(value.toPrecision(4)) : countText(value)} ${names[power]}`;
}

/**
 * With as many digits as tell it from those a step away.
 * @param {number} time In nanoseconds.
 * @param {number} step
 */
export function momentText(time, step) {
  if (!time) return "0";
  const [unit, name] = time >= 1e9 ? [1e9, "s"] : [1e6, "ms"];
  return `${Number((time / unit).toFixed(Math.max(0, Math.ceil(Math.log10(unit / step)))))} ${name}`;
}

/**
 * @param {number} change
 * @param {Unit} unit
 */
export function changeText(change, unit) {
  return Math.abs(change) < 0.5 ? "0" : (change < 0 ? "−" : "+") + amountText(Math.abs(change), unit);
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function shareText(part, whole) {
  return `${(whole ? 100 * part / whole : 0).toFixed(2)}%`;
}

/**
 * @param {number} value
 * @param {number} before
 * @param {Unit} unit
 */
export function comparisonText(value, before, unit) {
  const ratio = !before ? "new" : !value ? "gone" : `×${(value / before).toFixed(2)}`;
  return `was ${amountText(before, unit)}: ${changeText(value - before, unit)} (${ratio})`;
}

/**
 * Without the parts of a C++ or Rust name that say least, for where it does not fit.
 * @param {string} name
 */
export function briefName(name) {
  let brief = "", depth = 0;
  for (const letter of name.replace(/\(anonymous namespace\)::/g, "")) {
    const opens = letter === "<" && (depth > 0 || /\w/.test(brief.slice(-1)) && !brief.endsWith("operator"));
    if (!depth) brief += opens ? "<…>" : letter;
    if (opens) depth++;
    else if (depth && letter === ">") depth--;
  }
  return brief;
}

/**
 * A name's scopes, and its last part, which tells it from its neighbours.
 * @param {string} name
 */
export function splitName(name) {
  const at = name.lastIndexOf("::", name.search(/\b(operator\b|\w+\()|$/));
  return at > 0 ? [name.slice(0, at), name.slice(at)] : ["", name];
}

/**
 * Lines about a frame. The first is its name.
 * @param {import("./tree.js").Tree} tree
 * @param {import("./tree.js").TreeNode} node
 * @param {boolean} isNoise Chance explains its change.
 */
export function describeNode({ profile, selection }, node, isNoise) {
  const { unit } = selection.view, lines = [node.parent ? profile.functions[node.index].name : "all"];
  const own = node[selection.side];
  lines.push(`${shareText(own, selection.whole)}, ${amountText(own, unit)}`);
  if (selection.compared) lines.push(comparisonText(node.value, node.before, unit));
  if (selection.compared && isNoise) lines.push("within sampling noise");
  if (node.waiting) lines.push(`${amountText(node.waiting, unit)} waiting`);
  if (node.parent && !selection.compared) {
    const { kind, file, inlined } = profile.functions[node.index];
    if (kind !== "mark") lines.push([kind, inlined && "inlined", file].filter(Boolean).join(", "));
  }
  return lines;
}
