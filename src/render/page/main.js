// Ties the page together: a change of state makes again whatever depends on it.
import { setUpControls, showControls, showLegend, showStatus, SHOWS } from "./controls.js";
import { byId } from "./dom.js";
import { Graph } from "./graph.js";
import { pressKey } from "./keys.js";
import { loadLanes } from "./lanes.js";
import { Lights } from "./lights.js";
import { loadListings } from "./listings.js";
import { hasPart } from "./parts.js";
import { loadProfile } from "./profile.js";
import { select, viewsOf } from "./selection.js";
import { showSource } from "./source.js";
import { Address } from "./state.js";
import { Strip } from "./strip.js";
import { matchFunctions, sumFunctions, sumMatches } from "./sums.js";
import { FunctionTable } from "./table.js";
import { ThreadList } from "./threads.js";
import { Timeline } from "./timeline.js";
import { Tree } from "./tree.js";
import { shareText } from "./words.js";

/** @typedef {import("./state.js").State} State */
/** @typedef {import("./selection.js").Selection} Selection */

let jobCount = 0;

/**
 * Several programs are best seen apart, and the threads of one together.
 * @param {import("./profile.js").Profile} profile
 */
function hasSeveralPrograms({ threads }) {
  return new Set(threads.map(({ pid }) => pid)).size > 1 && new Set(threads.map(({ name }) => name)).size > 1;
}

/**
 * The page is busy until the work is done, and says so if it fails.
 * @param {Promise<unknown>} work
 */
async function whileBusy(work) {
  jobCount++;
  document.body.setAttribute("aria-busy", "true");
  try {
    await work;
  } catch (error) {
    document.body.classList.remove("ready");
    byId("broken").textContent = `This page cannot be shown. It is damaged, or the browser too old. (${error})`;
  } finally {
    document.body.setAttribute("aria-busy", String(--jobCount > 0));
  }
}

export class Page {
  /** @param {import("./profile.js").Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.views = viewsOf(profile);
    this.usualView = this.views.find(({ usual }) => usual) || this.views[0];
    this.address = new Address({
      show: "flame", thread: "", range: [], search: "", zoom: [], chosen: [], widths: "after", shares: false, theme: "",
      span: [], wait: [], path: false,
      view: this.usualView.key,
      roots: hasSeveralPrograms(profile),
      sort: profile.compared ? "totalChange" : "self",
    });
    this.state = this.address.read();
    /** @type {Map<string, {inputs: unknown[], result: any}>} */
    this.steps = new Map();
    this.systemDark = matchMedia("(prefers-color-scheme: dark)");
    /** @type {import("./listings.js").Listings | null} This and the timeline are unpacked when they are first shown. */
    this.listings = null;
    /** @type {Timeline | null} */
    this.timeline = null;

    const change = this.change.bind(this), threads = new ThreadList(profile, change);
    setUpControls(profile, this.views, change, this.has);
    byId("thread").onclick = () => threads.open(this.viewOf(this.state));
    byId("widen").onclick = () => change({ thread: "", range: [], chosen: [this.table.chosen] });
    this.graph = new Graph(change);
    this.table = new FunctionTable(profile, change);
    this.strip = new Strip(profile,
      (range, done) => done ? change({ range }) : this.show({ ...this.state, range, span: [] }));
    addEventListener("popstate", () => this.show(this.address.read()));
    addEventListener("resize", () => this.show(this.state));
    this.systemDark.addEventListener("change", () => this.show(this.state));
    addEventListener("keydown", (event) => {
      if (!event.ctrlKey && !event.metaKey && !event.altKey && pressKey(this, event)) event.preventDefault();
    });
    document.body.classList.add("ready");
    this.show(this.state);
  }

  /** @param {string} show */
  has(show) {
    return show === "source" || show === "timeline" ? hasPart(`${show}-part`) : SHOWS.includes(show);
  }

  /** @param {State} state */
  viewOf(state) {
    return this.views.find(({ key }) => key === state.view) || this.usualView;
  }

  /** @param {Partial<State>} changes */
  change(changes) {
    const old = this.state, state = { ...old, ...changes };
    // A path means nothing in a tree of another shape.
    if (state.roots !== old.roots || (state.show === "inverted") !== (old.show === "inverted")) state.zoom = [];
    if (changes.range && !changes.span) state.span = [];
    this.show(state);
    this.address.write(this.state, changes);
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
    const { profile } = this, [from, to] = wanted.range, view = this.viewOf(wanted);
    const state = this.state = {
      ...wanted,
      view: view.key,
      show: this.has(wanted.show) ? wanted.show : "flame",
      widths: profile.compared && wanted.widths === "before" ? "before" : "after",
      range: from < to && to <= profile.slotCount ? [from, to] : [],
    };
    const dark = state.theme ? state.theme === "dark" : this.systemDark.matches;
    document.documentElement.classList.toggle("dark", dark);

    const choices = [view, state.thread, state.roots, state.shares, state.widths, String(state.range)];
    const selection = this.step("select", choices, () => select(profile, view, state));
    const sums = this.step("sums", [selection], () => sumFunctions(profile, selection));
    const matches = this.step("search", [selection, state.search], () => this.search(selection));
    const inTimeline = state.show === "timeline", empty = !selection.whole && !inTimeline;
    byId("empty").hidden = !empty;
    byId("tables").hidden = empty;
    byId("graph").hidden = empty || !["flame", "inverted"].includes(state.show);
    byId("source").hidden = empty || state.show !== "source";
    byId("timeline").hidden = !inTimeline;
    document.body.dataset.show = state.show;

    this.step("legend", [view, dark, inTimeline], () => showLegend(profile, view, inTimeline));
    showControls(state, selection, profile.slotNs);
    if (!byId("time").hidden) this.strip.show(selection, state.range);
    this.step("list", [sums, matches, state.sort], () => this.table.list(selection, sums, matches, state.sort));
    const listed = state.show === "source" ? this.listings?.functions : undefined, [chosen] = state.chosen;
    this.step("choose", [sums, matches, state.sort, chosen, listed], () => this.table.choose(state.chosen, listed));
    if (!byId("graph").hidden) this.showGraph(selection, sums.length, matches);
    else showStatus([inTimeline ? "Click a wait. Drag, or scroll with Ctrl, to zoom." : "Press ? for the keys."]);
    if (!byId("source").hidden) this.showListing(view);
    if (inTimeline) this.showTimeline();
    byId("wait").hidden = !inTimeline || !this.timeline || this.timeline.chosen < 0;
  }

  /**
   * @param {Selection} selection
   * @param {number} rowCount
   * @param {Uint8Array | null} matches
   */
  showGraph(selection, rowCount, matches) {
    const { profile, state: { show, zoom, chosen: [chosen] } } = this, inverted = show === "inverted";
    const tree = this.step("tree", [selection, inverted], () => new Tree(profile, selection, inverted));
    const lights = this.step("lights", [tree, matches || chosen], () => {
      if (!matches && !profile.functions[chosen]) return null;
      return new Lights(tree, matches || Uint8Array.from(profile.functions, (_, index) => Number(index === chosen)));
    });
    this.graph.show({ tree, zoomed: tree.follow(zoom), lights, searched: Boolean(matches), rowCount });
  }

  /** @param {import("./selection.js").View} view */
  showListing(view) {
    const { listings, state, table: { chosen, sums } } = this, narrowed = state.thread || state.range.length;
    if (listings) {
      const total = narrowed ? sums.find(({ index }) => index === chosen)?.total ?? 0 : Infinity;
      this.step("source", [chosen, view, total],
        () => showSource(listings, this.profile.functions[chosen], chosen, view, total));
    } else {
      this.load("listings", async () => { this.listings = await loadListings(); });
    }
  }

  showTimeline() {
    const { timeline, state, profile } = this;
    if (timeline) {
      const span = state.range.length ? state.range.map((slot) => slot * timeline.slot) : [0, Infinity];
      const rows = this.step("rows", [state.thread, String(span)], () => timeline.sight.lanes.rows(state.thread, span));
      timeline.show(rows, state);
    } else {
      this.load("lanes", async () => {
        this.timeline = new Timeline(profile, await loadLanes(), this.change.bind(this));
      });
    }
  }

  /**
   * Does some work once, and then shows the page anew.
   * @param {string} name
   * @param {() => Promise<void>} work
   */
  load(name, work) {
    this.step(name, [], () => whileBusy(work().then(() => this.show(this.state))));
  }

  /** @param {Selection} selection */
  search(selection) {
    byId("matched").textContent = "";
    if (!this.state.search) return null;
    try {
      const matches = matchFunctions(this.profile, this.state.search);
      const matched = sumMatches(this.profile, selection, matches);
      byId("matched").textContent = `${shareText(matched, selection.whole)} matched`;
      return matches;
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      byId("matched").textContent = "Not a valid pattern";
      return null;
    }
  }
}

// A page that was cut short keeps the message with which it loads.
if (hasPart("end-part")) whileBusy(loadProfile().then((profile) => new Page(profile)));
