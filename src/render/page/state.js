// All that the user has chosen. It is kept in the URL's fragment, so a link or a reload shows the same.

/**
 * @typedef {object} State
 * @property {string} show One of SHOWS.
 * @property {string} view
 * @property {string} thread "TID/NAME", "all/NAME", "program/NAME", or empty for every thread.
 * @property {boolean} roots Stacks are split by the name of their thread.
 * @property {number[]} range The first slot of time and the one after the last, or nothing.
 * @property {string} search
 * @property {number[]} zoom The functions on the way to a frame.
 * @property {number[]} chosen The function whose callers are shown, or nothing.
 * @property {string} sort A column, after a minus if the order is turned round.
 * @property {string} widths "after" or "before".
 * @property {boolean} shares The baseline is scaled to the same total.
 * @property {number[]} span The microseconds that the timeline is zoomed to, or nothing for the range.
 * @property {number[]} wait The stretch of the timeline that is chosen, or nothing.
 * @property {boolean} path The critical path is lit.
 * @property {string} theme "light", "dark", or empty for the system's.
 */

/** @param {string | boolean | number[]} value */
function spell(value) {
  return Array.isArray(value) ? value.join("-") : String(value);
}

/** Browsers refuse to change the address more often. */
const LEAST_REWRITE_GAP_MS = 100;

export class Address {
  /** @param {State} defaults */
  constructor(defaults) {
    this.defaults = defaults;
    /** What the last change was of. */
    this.last = "";
    this.writtenAt = -Infinity;
    this.timer = 0;
  }

  /**
   * The values have the right types, but may be any that someone typed.
   * @returns {State}
   */
  read() {
    clearTimeout(this.timer);
    this.last = "";
    const given = new URLSearchParams(location.hash.slice(1));
    /** @type {Record<string, unknown>} */
    const changes = {};
    for (const [key, usual] of Object.entries(this.defaults)) {
      const text = given.get(key);
      if (text === null) continue;
      if (Array.isArray(usual)) changes[key] = /^\d+(-\d+)*$/.test(text) ? text.split("-").map(Number) : [];
      else changes[key] = typeof usual === "boolean" ? text === "true" : text;
    }
    return { ...this.defaults, ...changes };
  }

  /**
   * A run of small changes, such as the letters of a search, is one step for the Back button.
   * @param {State} state
   * @param {Partial<State>} changes
   */
  write(state, changes) {
    const changed = new URLSearchParams(), [kind] = Object.keys(changes);
    for (const key of /** @type {(keyof State)[]} */ (Object.keys(this.defaults))) {
      if (spell(state[key]) !== spell(this.defaults[key])) changed.set(key, spell(state[key]));
    }
    const url = `#${changed}`, goesOn = kind === this.last && ["search", "chosen", "span", "wait"].includes(kind);
    clearTimeout(this.timer);
    if (url === (location.hash || "#")) return;
    this.last = state.search || kind !== "search" ? kind : "";
    const rewrite = () => {
      this.writtenAt = performance.now();
      history.replaceState(null, "", url);
    };
    if (!goesOn) history.pushState(null, "", url);
    else if (kind === "search" || performance.now() - this.writtenAt > LEAST_REWRITE_GAP_MS) rewrite();
    else this.timer = setTimeout(rewrite, LEAST_REWRITE_GAP_MS);
  }
}
