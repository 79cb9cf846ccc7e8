// Numbers and frames as text.

/** @typedef {import("./selection.js").Selection} Selection */

/** @param {number} value */
export function countText(value) {
  return Math.round(value).toLocaleString("en-US");
}

/**
 * @param {number} value
 * @param {boolean} isTime It is nanoseconds.
 */
export function amountText(value, isTime) {
  if (!value) return "0";
  if (!isTime && value < 1e7) return countText(value);
  const units = isTime ? ["ns", "µs", "ms", "s"] : ["", "k", "M", "G", "T"];
  let unit = 0;
  for (; value >= 999.95 && unit < units.length - 1; unit++) value /= 1000;
  return `${value < 1000 ? Number(value.toPrecision(4)) : countText(value)} ${units[unit]}`;
}

/**
 * @param {number} change
 * @param {boolean} isTime
 */
export function changeText(change, isTime) {
  return Math.abs(change) < 0.5 ? "0" : (change < 0 ? "−" : "+") + amountText(Math.abs(change), isTime);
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
 * @param {boolean} isTime
 */
export function comparisonText(value, before, isTime) {
  const ratio = !before ? "new" : !value ? "gone" : `×${(value / before).toFixed(2)}`;
  return `was ${amountText(before, isTime)}: ${changeText(value - before, isTime)} (${ratio})`;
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
 * Lines about a frame. The first is its name.
 * @param {import("./tree.js").Tree} tree
 * @param {import("./tree.js").TreeNode} node
 */
export function describeNode({ profile, selection }, node) {
  const { isTime } = selection.view, lines = [node.parent ? profile.functions[node.index].name : "all"];
  lines.push(`${shareText(node.value, selection.total)}, ${amountText(node.value, isTime)}`);
  if (selection.compared) lines.push(comparisonText(node.value, node.before, isTime));
  if (node.waiting) lines.push(`${amountText(node.waiting, isTime)} waiting`);
  if (node.parent && !selection.compared) {
    const { kind, file, inlined } = profile.functions[node.index];
    if (kind !== "mark") lines.push([kind, inlined && "inlined", file].filter(Boolean).join(", "));
  }
  return lines;
}
