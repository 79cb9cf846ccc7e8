// Sums by function. A stack counts once towards each, however often it recurses.

/** @typedef {import("./profile.js").Profile} Profile */
/** @typedef {import("./selection.js").Selection} Selection */
/** @typedef {{index: number, self: number, total: number, selfChange: number, totalChange: number}} FunctionSums */

/**
 * As in `report`, Self goes to the real function and not to one that was inlined into it, nor to a wait's cause.
 * @param {Profile} profile
 * @param {Selection} selection
 * @returns {FunctionSums[]}
 */
export function sumFunctions({ functions, starts, frames, rooted }, { stacks, value, before }) {
  const [self, total, selfBefore, totalBefore] = [0, 1, 2, 3].map(() => new Float64Array(functions.length));
  const lastStack = new Int32Array(functions.length).fill(-1);
  const isCause = functions.map(({ kind, name }) => kind === "mark" && /^\[(woken by|on) /.test(name));
  for (const stack of stacks) {
    const first = starts[stack] + Number(rooted), end = starts[stack + 1], now = value[stack], then = before[stack];
    let leaf = end - 1;
    for (let at = first; at < end; at++) {
      const index = frames[at];
      if (isCause[index] && at > first) leaf = Math.min(leaf, at - 1);
      if (lastStack[index] === stack) continue;
      lastStack[index] = stack;
      total[index] += now;
      totalBefore[index] += then;
    }
    while (leaf > first && functions[frames[leaf]].inlined) leaf--;
    self[frames[leaf]] += now;
    selfBefore[frames[leaf]] += then;
  }
  return functions.map((_, index) => ({
    index,
    self: self[index],
    total: total[index],
    selfChange: self[index] - selfBefore[index],
    totalChange: total[index] - totalBefore[index],
  })).filter(({ index }) => lastStack[index] >= 0);
}

/**
 * The functions next to one, heaviest first.
 * @param {Profile} profile
 * @param {Selection} selection
 * @param {number} index
 */
export function sumNeighbours({ starts, frames, rooted }, { stacks, value }, index) {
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
 * Which functions have the text in their names, in any letter case, or match a /pattern/.
 * @param {Profile} profile
 * @param {string} search
 * @throws {SyntaxError}
 */
export function matchFunctions({ functions }, search) {
  const pattern = /^\/.+\/$/.test(search) ? new RegExp(search.slice(1, -1)) : null;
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
export function sumMatches({ starts, frames }, { stacks, value, skip }, matches) {
  let sum = 0;
  for (const stack of stacks) {
    let at = starts[stack] + skip;
    while (at < starts[stack + 1] && !matches[frames[at]]) at++;
    if (at < starts[stack + 1]) sum += value[stack];
  }
  return sum;
}
