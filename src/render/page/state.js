// All that the user has chosen. It is kept in the URL's fragment, so a link or a reload shows the same.

/**
 * @typedef {object} State
 * @property {string} show "flame", "inverted" or "functions".
 * @property {string} view
 * @property {string} thread "TID/NAME", "all/NAME", or empty for every thread.
 * @property {boolean} roots Stacks are split by the name of their thread.
 * @property {number[]} range The first slot of time and the one after the last, or nothing.
 * @property {string} search
 * @property {number[]} zoom The functions on the way to a frame.
 * @property {number[]} chosen The function whose callers are shown, or nothing.
 * @property {string} sort A column, after a minus if the order is turned round.
 * @property {string} widths "after" or "before".
 * @property {boolean} shares The baseline is scaled to the same total.
 * @property {string} theme "light", "dark", or empty for the system's.
 */

/** @param {string | boolean | number[]} value */
function spell(value) {
  return Array.isArray(value) ? value.join("-") : String(value);
}

/**
 * @param {State} state
 * @param {State} defaults
 */
export function stateToUrl(state, defaults) {
  const changed = new URLSearchParams();
  for (const key of /** @type {(keyof State)[]} */ (Object.keys(defaults))) {
    if (spell(state[key]) !== spell(defaults[key])) changed.set(key, spell(state[key]));
  }
  return `#${changed}`;
}

/**
 * The values have the right types, but may be any that someone typed.
 * @param {State} defaults
 * @returns {State}
 */
export function stateFromUrl(defaults) {
  const given = new URLSearchParams(location.hash.slice(1));
  /** @type {Record<string, unknown>} */
  const changes = {};
  for (const [key, usual] of Object.entries(defaults)) {
    const text = given.get(key);
    if (text === null) continue;
    if (Array.isArray(usual)) changes[key] = /^\d+(-\d+)*$/.test(text) ? text.split("-").map(Number) : [];
    else changes[key] = typeof usual === "boolean" ? text === "true" : text;
  }
  return { ...defaults, ...changes };
}
