// A function's lines or instructions, with what each weighs in a view. render/flame/page_source.c packs them.
import { openPart } from "./parts.js";

/** @typedef {[event: number, self: number, total: number]} EventSum */
/** @typedef {{path: string, trouble: string, denied: boolean, changed: boolean, lines: [number, string][]}} Quoted */

/**
 * @typedef {object} Listed
 * @property {number} index
 * @property {EventSum[]} sums
 * @property {[path: string, line: number, inlined: string, event: number, self: number, total: number][]} lines
 * @property {[address: string, afterGap: boolean, text: string, sums: EventSum[]][]} instructions
 */

/** @typedef {{functions: Map<number, Listed>, files: Map<string, Quoted>}} Listings */
/** @typedef {{self: number, total: number}} Amounts */
/** @typedef {Amounts & {place: string, text: string, afterGap: boolean}} ListedRow */
/** @typedef {Amounts & {file?: Quoted, inlined: string, rows: ListedRow[]}} Passage Instructions have no file. */

const LINES_AROUND = 3;

/** @returns {Promise<Listings>} */
export async function loadListings() {
  /** @type {{head: {functions: Listed[], files: Quoted[]}}} */
  const { head: { functions, files } } = await openPart("source-part");
  return {
    functions: new Map(functions.map((listed) => [listed.index, listed])),
    files: new Map(files.map((file) => [file.path, file])),
  };
}

/**
 * @param {EventSum[]} sums
 * @param {boolean[]} events
 * @returns {Amounts}
 */
export function amountsIn(sums, events) {
  const own = sums.filter(([event]) => events[event]);
  return { self: own.reduce((sum, each) => sum + each[1], 0), total: own.reduce((sum, each) => sum + each[2], 0) };
}

/**
 * The sampled lines of one file, among their neighbours.
 * @param {Quoted | undefined} file
 * @param {Map<number, EventSum[]>} sampled
 * @param {boolean[]} events
 * @returns {ListedRow[]}
 */
function rowsAround(file, sampled, events) {
  const texts = new Map(file?.lines), shown = new Set(sampled.keys());
  for (const line of sampled.keys()) {
    for (let near = line - LINES_AROUND; line && near <= line + LINES_AROUND; near++) {
      if (texts.has(near)) shown.add(near);
    }
  }
  return [...shown].sort((a, b) => a - b).map((line) => ({
    ...amountsIn(sampled.get(line) || [], events),
    place: line ? String(line) : "",
    text: line ? texts.get(line) || "" : "(code without a line)",
    afterGap: !shown.has(line - 1),
  }));
}

/**
 * Its lines, and as line 0 whatever they leave of its sums.
 * @param {Listed} listed
 * @param {boolean[]} events
 * @returns {Listed["lines"]}
 */
function linesWithRest({ lines, sums }, events) {
  const known = lines.filter((each) => events[each[3]]), own = known.filter(([, , inlined]) => !inlined);
  if (!own.length) return known;
  const whole = amountsIn(sums, events), [[path, , , event]] = own;
  const self = known.reduce((rest, each) => rest - each[4], whole.self);
  const total = Math.max(own.reduce((rest, each) => rest - each[5], whole.total), self);
  return total > 0 ? [...known, [path, 0, "", event, Math.max(self, 0), total]] : known;
}

/**
 * Its instructions if it has no text, its own lines, and then those of each function that was inlined into it.
 * @param {Listings} listings
 * @param {Listed} listed
 * @param {boolean[]} events
 * @returns {Passage[]}
 */
export function passagesOf({ files }, listed, events) {
  /** @type {Map<string, {path: string, inlined: string, sampled: Map<number, EventSum[]>}>} */
  const groups = new Map();
  for (const [path, line, inlined, ...sum] of linesWithRest(listed, events)) {
    const key = `${inlined}\n${path}`, group = groups.get(key) || { path, inlined, sampled: new Map() };
    groups.set(key, group);
    group.sampled.set(line, [...group.sampled.get(line) || [], sum]);
  }
  const passages = [...groups.values()].map(({ path, inlined, sampled }) => ({
    ...amountsIn([...sampled.values()].flat(), events),
    inlined,
    file: files.get(path),
    rows: rowsAround(files.get(path), sampled, events),
  })).sort((a, b) => b.total - a.total || b.self - a.self);
  const rows = listed.instructions
    .map(([place, afterGap, text, sums]) => ({ ...amountsIn(sums, events), place, text, afterGap }));
  return rows.some(({ self }) => self) ? [{ self: 0, total: 0, inlined: "", rows }, ...passages] : passages;
}
