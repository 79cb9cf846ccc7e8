// The buttons and fields around the views, and the line that sums up the selection.
import { byId, element, nameElement } from "./dom.js";
import { STRETCH_NAMES } from "./lanes.js";
import { isDark, legendOf, STATE_TINTS, tintColour } from "./palette.js";
import { threadChoiceText } from "./threads.js";
import { amountText, comparisonText, countText, momentText } from "./words.js";

/** @typedef {import("./profile.js").Profile} Profile */
/** @typedef {import("./selection.js").View} View */
/** @typedef {import("./state.js").State} State */

export const SHOWS = ["flame", "inverted", "functions", "source", "timeline"];

/** @type {Record<string, keyof State>} What each row of buttons sets. */
const CHOICES = { shows: "show", views: "view", widths: "widths" };

/** @param {string} id */
function field(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

export function openHelp() {
  /** @type {HTMLDialogElement} */ (byId("help")).showModal();
}

/**
 * @param {Profile} profile
 * @param {View[]} views
 * @param {(changes: Partial<State>) => void} change
 * @param {(show: string) => boolean} has
 */
export function setUpControls(profile, views, change, has) {
  document.title = `${profile.title} – stint`;
  Object.assign(byId("title"), { textContent: profile.title, title: profile.title });
  byId("facts").textContent = profile.facts;
  byId("quotes").hidden = !profile.quotedFiles;
  for (const button of byId("shows").querySelectorAll("button")) if (!has(button.value)) button.remove();
  byId("to-source").hidden = !has("source");
  byId("views").append(...views.map(({ key, label }) => element("button", { value: key }, label)));
  byId("views").hidden = views.length < 2;
  byId("widths").hidden = byId("shares-label").hidden = !profile.compared;
  byId("thread").hidden = profile.threads.length < 2;
  byId("roots-label").hidden = !profile.rooted || new Set(profile.threads.map(({ name }) => name)).size < 2;
  byId("time").hidden = profile.slotCount < 2;

  for (const [id, key] of Object.entries(CHOICES)) {
    for (const button of byId(id).querySelectorAll("button")) button.onclick = () => change({ [key]: button.value });
  }
  byId("path").onchange = () => change({ path: field("path").checked });
  byId("close-wait").onclick = () => change({ wait: [] });
  byId("roots").onchange = () => change({ roots: field("roots").checked });
  byId("shares").onchange = () => change({ shares: field("shares").checked });
  byId("search").oninput = () => change({ search: field("search").value, chosen: [] });
  byId("range").onclick = () => change({ range: [] });
  byId("unzoom").onclick = () => change({ zoom: [] });
  byId("theme").onclick = () => change({ theme: isDark() ? "light" : "dark" });
  byId("help-open").onclick = openHelp;
}

/**
 * @param {Profile} profile
 * @param {View} view
 * @param {boolean} inTimeline
 */
export function showLegend(profile, view, inTimeline) {
  const states = STATE_TINTS.map((tint, kind) => [STRETCH_NAMES[kind], tintColour(tint)]);
  byId("legend").replaceChildren(...(inTimeline ? states : legendOf(profile, view)).map(([label, colour]) => {
    const swatch = element("i", {});
    swatch.style.background = colour;
    return element("span", {}, swatch, label);
  }));
}

/** @param {string[]} parts The first may be a name, and gives way to the others. */
export function showStatus([first, ...rest]) {
  byId("status").replaceChildren(rest.length ? nameElement(first) : element("span", { className: "name" }, first),
    element("span", { className: "facts" }, rest.map((part) => ` · ${part}`).join("")));
}

/**
 * @param {State} state
 * @param {import("./selection.js").Selection} selection
 * @param {number} slotNs
 */
export function showControls(state, selection, slotNs) {
  for (const [id, key] of Object.entries(CHOICES)) {
    for (const button of byId(id).querySelectorAll("button")) {
      button.setAttribute("aria-pressed", String(button.value === state[key]));
    }
  }
  byId("thread").textContent = threadChoiceText(state.thread);
  field("path").checked = state.path;
  byId("matches").hidden = !state.search;
  field("roots").checked = state.roots;
  field("shares").checked = state.shares;
  if (field("search").value !== state.search) field("search").value = state.search;
  byId("theme").textContent = isDark() ? "Light" : "Dark";

  const { total, totalBefore, samples, compared, view: { unit, noun } } = selection;
  byId("total").textContent = [
    `${amountText(total, unit)} ${noun}`.trim(),
    samples ? `${countText(samples)} sample${samples === 1 ? "" : "s"}` : "",
    compared && !state.shares ? comparisonText(total, totalBefore, unit) : "",
  ].filter(Boolean).join(" · ");
  byId("range").hidden = !state.range.length;
  byId("range").textContent = state.range.map((slot) => momentText(slot * slotNs, slotNs)).join(" to ");
  byId("unzoom").hidden = true;
  byId("legend").hidden = state.show === "functions" || state.show === "source";
}
