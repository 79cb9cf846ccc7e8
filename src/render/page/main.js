// Ties the page together: a change of state makes again whatever depends on it.
import { listThreads, openHelp, setUpControls, showControls, showLegend } from "./controls.js";
import { byId } from "./dom.js";
import { Graph } from "./graph.js";
import { loadProfile } from "./profile.js";
import { select, viewsOf } from "./selection.js";
import { stateFromUrl, stateToUrl } from "./state.js";
import { Strip } from "./strip.js";
import { matchFunctions, sumMatches } from "./sums.js";
import { FunctionTable } from "./table.js";
import { Tree } from "./tree.js";
import { shareText } from "./words.js";

/** @typedef {import("./state.js").State} State */

const SHOWS = ["flame", "inverted", "functions"];

/**
 * Several programs are best seen apart, and the threads of one together.
 * @param {import("./profile.js").Profile} profile
 */
function hasSeveralPrograms({ threads }) {
  return new Set(threads.map(({ pid }) => pid)).size > 1 && new Set(threads.map(({ name }) => name)).size > 1;
}

class Page {
  /** @param {import("./profile.js").Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.views = viewsOf(profile);
    /** @type {State} */
    this.defaults = {
      show: "flame", thread: "", range: [], search: "", zoom: [], chosen: [], widths: "after", shares: false, theme: "",
      view: profile.wall ? "wall" : this.views[0].key,
      roots: hasSeveralPrograms(profile),
      sort: profile.compared ? "totalChange" : "self",
    };
    this.state = this.defaults;
    /** @type {Map<string, {inputs: unknown[], result: any}>} */
    this.steps = new Map();
    this.systemDark = matchMedia("(prefers-color-scheme: dark)");

    const change = this.change.bind(this);
    setUpControls(profile, this.views, change);
    this.graph = new Graph(change);
    this.table = new FunctionTable(profile, change);
    this.strip = new Strip(profile, (range, done) => done ? change({ range }) : this.show({ ...this.state, range }));
    addEventListener("popstate", () => this.show(stateFromUrl(this.defaults)));
    addEventListener("resize", () => this.show(this.state));
    this.systemDark.addEventListener("change", () => this.show(this.state));
    addEventListener("keydown", (event) => {
      if (!event.ctrlKey && !event.metaKey && !event.altKey && this.press(event)) event.preventDefault();
    });
    this.show(stateFromUrl(this.defaults));
  }

  /** @param {Partial<State>} changes */
  change(changes) {
    const old = this.state, state = { ...old, ...changes };
    // A path means nothing in a tree of another shape.
    if (state.roots !== old.roots || (state.show === "inverted") !== (old.show === "inverted")) state.zoom = [];
    this.show(state);
    const url = stateToUrl(this.state, this.defaults);
    const small = "search" in changes || ("chosen" in changes && !changes.zoom);
    if (url !== (location.hash || "#")) history[small ? "replaceState" : "pushState"](null, "", url);
  }

  /**
   * Runs a step only if its inputs differ from the last time.
   * @template Result
   * @param {string} name
   * @param {unknown[]} inputs
   * @param {() => Result} run
   * @returns {Result}
   */
  step(name, inputs, run) {
    const last = this.steps.get(name);
    if (last && inputs.every((input, index) => input === last.inputs[index])) return last.result;
    const result = run();
    this.steps.set(name, { inputs, result });
    return result;
  }

  /** @param {State} wanted */
  show(wanted) {
    const { profile, defaults } = this, [from, to] = wanted.range;
    const view = this.views.find(({ key }) => key === wanted.view) || this.views[0];
    const state = this.state = {
      ...wanted,
      view: view.key,
      show: SHOWS.includes(wanted.show) ? wanted.show : defaults.show,
      widths: profile.compared && wanted.widths === "before" ? "before" : "after",
      range: from < to && to <= profile.slotCount ? [from, to] : [],
    };
    const dark = state.theme ? state.theme === "dark" : this.systemDark.matches;
    document.documentElement.classList.toggle("dark", dark);

    const selection = this.step("select", [view, state.thread, state.roots, state.shares, String(state.range)],
      () => select(profile, view, state));
    const inverted = state.show === "inverted", width = state.widths === "before" ? "before" : "value";
    const tree = this.step("tree", [selection, inverted, width], () => new Tree(profile, selection, inverted, width));
    const matches = this.step("search", [selection, state.search], () => this.search(selection));
    const zoomed = tree.follow(state.zoom), empty = !tree.root[width];
    byId("empty").hidden = !empty;
    byId("tables").hidden = empty;
    byId("graph").hidden = empty || state.show === "functions";

    this.step("threads", [view], () => listThreads(profile, view));
    this.step("legend", [view, dark], () => showLegend(profile, view));
    showControls(state, tree, zoomed);
    if (!byId("time").hidden) this.strip.show(selection, state.range);
    if (byId("graph").hidden) byId("status").textContent = "Press ? for the keys.";
    else this.graph.show(tree, zoomed, matches);
    this.step("list", [selection, matches, state.sort], () => this.table.list(selection, matches, state.sort));
    this.step("choose", [selection, matches, state.sort, state.chosen[0]], () => this.table.choose(state.chosen));
  }

  /** @param {import("./selection.js").Selection} selection */
  search(selection) {
    byId("matched").textContent = "";
    if (!this.state.search) return null;
    try {
      const matches = matchFunctions(this.profile, this.state.search);
      const matched = sumMatches(this.profile, selection, matches);
      byId("matched").textContent = `${shareText(matched, selection.total)} matched`;
      return matches;
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      byId("matched").textContent = "Not a valid pattern";
      return null;
    }
  }

  /**
   * Returns whether the key was used.
   * @param {KeyboardEvent} event
   */
  press(event) {
    const { key } = event, { state } = this, target = /** @type {HTMLElement} */ (event.target);
    if (target.closest("dialog")) return false;
    const typing = target.matches("#search, select");
    if (key === "Escape") {
      this.change(state.search ? { search: "" } : state.zoom.length ? { zoom: [] } : { range: [] });
      if (typing) target.blur();
      return true;
    }
    if (typing) {
      if (key === "Enter" && target.matches("#search")) target.blur();
      return false;
    }
    const nextView = this.views[(this.views.findIndex((view) => view.key === state.view) + 1) % this.views.length];
    /** @type {Record<string, () => void>} */
    const actions = {
      1: () => this.change({ show: "flame" }),
      2: () => this.change({ show: "inverted" }),
      3: () => this.change({ show: "functions" }),
      0: () => this.change({ zoom: [] }),
      v: () => this.change({ view: nextView.key }),
      d: () => byId("theme").click(),
      t: () => byId("thread").focus(),
      r: () => byId("strip").focus(),
      "/": () => byId("search").focus(),
      "?": openHelp,
    };
    if (key in actions) {
      actions[key]();
      return true;
    }
    if (target.matches("#strip") && this.strip.press(event)) return true;
    if (key === "Enter" && target.matches("button, input, tr")) return false;
    if (byId("graph").hidden || target.closest("#tables")) return this.table.press(key);
    if (!this.graph.press(key)) return false;
    byId("graph").focus();
    return true;
  }
}

loadProfile(byId("profile").textContent || "").then((profile) => new Page(profile)).catch((error) => {
  byId("status").textContent = `This page cannot be shown: ${error}. It may be cut short, or the browser too old.`;
  throw error;
}).finally(() => document.body.setAttribute("aria-busy", "false"));
