// Sums by function. A stack counts once towards each, however often it recurses.
import { evidenceOf, isBeyondChance } from "./chance.js";

/** @typedef {import("./profile.js").Profile} Profile */
/** @typedef {import("./selection.js").Selection} Selection */

/**
 * Self and Total are of the selection's side.
 * @typedef {object} FunctionSums
 * @property {number} index
 * @property {number} self
 * @property {number} total
 * @property {Change} selfChange
 * @property {Change} totalChange
 */

/** @typedef {{amount: number, before: number, evidence: number, isReal: boolean}} Change */

/**
 * @param {Profile} profile
 * @param {Selection} selection
 * @returns {FunctionSums[]}
 */
export function sumFunctions({ functions, starts, ownEnds, frames, rooted }, selection) {
  const { stacks, value, before, side, compared } = selection;
  const [self, total] = [0, 1].map(() => ({
    value: new Float64Array(functions.length), before: new Float64Array(functions.length),
  }));
  const lastStack = new Int32Array(functions.length).fill(-1);
  for (const stack of stacks) {
    const end = starts[stack + 1], now = value[stack], then = before[stack], leaf = frames[ownEnds[stack] - 1];
    for (let at = starts[stack] + Number(rooted); at < end; at++) {
      const index = frames[at];
      if (lastStack[index] === stack) continue;
      lastStack[index] = stack;
      total.value[index] += now;
      total.before[index] += then;
    }
    self.value[leaf] += now;
    self.before[leaf] += then;
  }
  const seen = [...functions.keys()].filter((index) => lastStack[index] >= 0);
  /** @type {(sums: typeof self, index: number) => Change} */
  const changeOf = (sums, index) => {
    const now = sums.value[index], then = sums.before[index];
    const evidence = compared ? evidenceOf(selection, now, then) : 0;
    return { amount: now - then, before: then, evidence, isReal: compared && isBeyondChance(evidence, seen.length) };
  };
  return seen.map((index) => ({
    index,
    self: self[side][index],
    total: total[side][index],
    selfChange: changeOf(self, index),
    totalChange: changeOf(total, index),
  }));
}

/**
 * The functions next to one, heaviest first.
 * @param {Profile} profile
 * @param {Selection} selection
 * @param {number} index
 */
export function sumNeighbours({ starts, frames, rooted }, selection, index) {
  const { stacks } = selection, value = selection[selection.side];
  /** @type {Map<number, {index: number, total: number, lastStack: number}>[]} */
  const sides = [new Map(), new Map()];
  /** @type {(side: number, neighbour: number, stack: number) => void} */
  const add = (side, neighbour, stack) => {
    const sum = sides[side].get(neighbour) || { index: neighbour, total: 0, lastStack: -1 };
    if (sum.lastStack !== stack) sum.total += value[stack];
    sum.lastStack = stack;
    sides[side].set(neighbour, sum);
  };
  for (const stack of stacks) {
    if (!value[stack]) continue;
    const first = starts[stack] + Number(rooted), end = starts[stack + 1];
    for (let at = first; at < end; at++) {
      if (frames[at] !== index) continue;
      if (at > first) add(0, frames[at - 1], stack);
      if (at + 1 < end) add(1, frames[at + 1], stack);
    }
  }
  const [callers, callees] = sides.map((side) => [...side.values()].sort((a, b) => b.total - a.total));
  return { callers, callees };
}

/**
 * Which functions have the text in their names, in any letter case, or match a /pattern/ with any flags.
 * @param {Profile} profile
 * @param {string} search
 * @throws {SyntaxError}
 */
export function matchFunctions({ functions }, search) {
  const parts = /^\/(.+)\/([gimsu]*)$/.exec(search), pattern = parts && new RegExp(parts[1], parts[2].replace("g", ""));
  const text = search.toLowerCase();
  const found = functions.map(({ name }) => pattern ? pattern.test(name) : name.toLowerCase().includes(text));
  return Uint8Array.from(found, Number);
}

/**
 * What the stacks weigh that have a match anywhere.
 * @param {Profile} profile
 * @param {Selection} selection
 * @param {Uint8Array} matches
 */
export function sumMatches({ starts, frames }, selection, matches) {
  const { stacks, skip } = selection, value = selection[selection.side];
  let sum = 0;
  for (const stack of stacks) {
    let at = starts[stack] + skip;
    while (at < starts[stack + 1] && !matches[frames[at]]) at++;
    if (at < starts[stack + 1]) sum += value[stack];
  }
  return sum;
}
