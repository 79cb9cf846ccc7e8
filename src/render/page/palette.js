// The colours of frames. render/flame/flame_svg.c has the light ones too.

/** @typedef {import("./profile.js").Func} Func */

/** Hue, how far names spread it, saturation, and lightness in the light and in the dark. */
const TINTS = {
  user: [14, 18, 94, 70, 32],
  inlined: [45, 8, 90, 76, 25],
  kernel: [105, 40, 42, 66, 29],
  generated: [342, 16, 78, 76, 37],
  waiting: [198, 16, 80, 74, 33],
  "waiting in kernel": [226, 14, 72, 77, 41],
  mark: [0, 0, 0, 80, 32],
  thread: [40, 0, 8, 84, 30],
  match: [292, 0, 80, 74, 42],
  // No text stands on these.
  running: [24, 0, 94, 64, 54],
  blocked: [206, 0, 80, 74, 40],
  preempted: [0, 0, 0, 62, 48],
};

/** @typedef {keyof typeof TINTS} Tint */

/** @type {Tint[]} By the kind of a stretch in the timeline. */
export const STATE_TINTS = ["running", "blocked", "preempted"];

export function isDark() {
  return document.documentElement.classList.contains("dark");
}

/** @param {string} name One of the style sheet's variables. */
export function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/**
 * @param {Tint} tint
 * @param {string} name Each has a shade of its own, so that neighbours stand apart.
 */
export function tintColour(tint, name = "") {
  let hash = name ? 0 : 50;
  for (let i = 0; i < Math.min(name.length, 64); i++) hash = (hash * 31 + name.charCodeAt(i)) % 101;
  const [hue, spread, saturation, lightness, darkness] = TINTS[tint], shade = hue + spread * hash / 100;
  return isDark() ? `hsl(${shade} ${saturation * 0.68}% ${darkness}%)` : `hsl(${shade} ${saturation}% ${lightness}%)`;
}

/**
 * @param {Func} func
 * @param {boolean} waiting
 * @returns {Tint}
 */
export function tintOf({ kind, inlined }, waiting) {
  if (waiting) return kind === "kernel" ? "waiting in kernel" : "waiting";
  return inlined ? "inlined" : kind;
}

/**
 * Red for more and blue for less, and the stronger the larger the factor.
 * @param {number} value
 * @param {number} before
 */
export function changeColour(value, before) {
  const strength = Math.min(1.3 * Math.abs(value - before) / Math.max(value, before), 1) || 0;
  const hue = value > before ? 4 : 214, saturation = 88 * Math.sqrt(strength);
  return isDark()
    ? `hsl(${hue} ${saturation * 0.75}% ${27 + 12 * strength}%)`
    : `hsl(${hue} ${saturation}% ${88 - 18 * strength}%)`;
}

/**
 * The meaning of each colour that a profile can have.
 * @param {import("./profile.js").Profile} profile
 * @param {import("./selection.js").View} view
 */
export function legendOf({ functions, events, compared, weights, starts, frames }, view) {
  if (compared) return ["less", "within noise", "more"].map((label, step) => [label, changeColour(3 ** step, 3)]);
  const states = new Set(events.filter((_, index) => view.events[index]).map((event) => event.waiting));
  const used = new Set([...states].flatMap((waiting) => functions.map((func) => tintOf(func, waiting))));
  /** @type {(stack: number, index: number) => boolean} */
  const waitsInKernel = (stack, index) =>
    events[weights.event[index]].waiting && functions[frames[starts[stack + 1] - 1]].kind === "kernel";
  if (states.has(true) && !weights.stack.some(waitsInKernel)) used.delete("waiting in kernel");
  return /** @type {Tint[]} */ (Object.keys(TINTS))
    .filter((tint) => used.has(tint) && tint !== "mark" && tint !== "thread")
    .map((tint) => [tint, tintColour(tint)]);
}
