// The buttons and fields around the views, and the line that sums up the selection.
import { byId, element } from "./dom.js";
import { isDark, legendOf } from "./palette.js";
import { threadGroups } from "./selection.js";
import { amountText, comparisonText, countText, shareText } from "./words.js";

/** @typedef {import("./profile.js").Profile} Profile */
/** @typedef {import("./selection.js").View} View */
/** @typedef {import("./state.js").State} State */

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
 */
export function setUpControls(profile, views, change) {
  document.title = `${profile.title} – stint`;
  Object.assign(byId("title"), { textContent: profile.title, title: profile.title });
  byId("facts").textContent = profile.facts;
  byId("views").append(...views.map(({ key, label }) => element("button", { value: key }, label)));
  byId("views").hidden = views.length < 2;
  byId("widths").hidden = byId("shares-label").hidden = !profile.compared;
  byId("thread").hidden = profile.threads.length < 2;
  byId("roots-label").hidden = !profile.rooted || new Set(profile.threads.map(({ name }) => name)).size < 2;
  byId("time").hidden = profile.slotCount < 2;

  for (const [id, key] of Object.entries(CHOICES)) {
    for (const button of byId(id).querySelectorAll("button")) button.onclick = () => change({ [key]: button.value });
  }
  byId("thread").onchange = () => change({ thread: field("thread").value });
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
 */
export function listThreads(profile, view) {
  const options = document.createDocumentFragment();
  options.append(new Option("All threads", ""));
  for (const { name, share, members } of threadGroups(profile, view)) {
    const which = members.length > 1 ? ` ×${members.length}` : members[0].tid ? ` (${members[0].tid})` : "";
    options.append(new Option(`${name}${which} – ${shareText(share, 1)}`, `all/${name}`));
    for (const { tid, share: own } of members.length > 1 ? members : []) {
      options.append(new Option(`\u2003${name} (${tid}) – ${shareText(own, 1)}`, `${tid}/${name}`));
    }
  }
  byId("thread").replaceChildren(options);
}

/**
 * @param {Profile} profile
 * @param {View} view
 */
export function showLegend(profile, view) {
  byId("legend").replaceChildren(...legendOf(profile, view).map(([label, colour]) => {
    const swatch = element("i", {});
    swatch.style.background = colour;
    return element("span", {}, swatch, label);
  }));
}

/**
 * @param {State} state
 * @param {import("./tree.js").Tree} tree
 * @param {import("./tree.js").TreeNode} zoomed
 */
export function showControls(state, { profile, selection }, zoomed) {
  for (const [id, key] of Object.entries(CHOICES)) {
    for (const button of byId(id).querySelectorAll("button")) {
      button.setAttribute("aria-pressed", String(button.value === state[key]));
    }
  }
  field("thread").value = state.thread;
  field("roots").checked = state.roots;
  field("shares").checked = state.shares;
  if (field("search").value !== state.search) field("search").value = state.search;
  byId("theme").textContent = isDark() ? "Light" : "Dark";

  const { total, totalBefore, samples, view: { isTime, unit } } = selection;
  byId("total").textContent = [
    `${amountText(total, isTime)} ${unit}`.trim(),
    samples ? `${countText(samples)} sample${samples === 1 ? "" : "s"}` : "",
    profile.compared && !state.shares ? comparisonText(total, totalBefore, isTime) : "",
  ].filter(Boolean).join(" · ");
  byId("range").hidden = !state.range.length;
  byId("range").textContent = state.range.map((slot) => amountText(slot * profile.slotNs, true)).join(" to ");
  byId("unzoom").hidden = !zoomed.parent || state.show === "functions";
  byId("unzoom").textContent = zoomed.parent ? profile.functions[zoomed.index].name : "";
  byId("legend").hidden = state.show === "functions";
}
