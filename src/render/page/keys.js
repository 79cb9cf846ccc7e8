// What each key does, wherever the focus is.
import { openHelp, SHOWS } from "./controls.js";
import { byId } from "./dom.js";

/**
 * Undoes the smallest choice that is in sight.
 * @param {import("./state.js").State} state
 * @returns {Partial<import("./state.js").State>}
 */
function escapeFrom({ search, show, wait, span, zoom }) {
  if (search) return { search: "" };
  if (show === "timeline") return wait.length ? { wait: [] } : span.length ? { span: [] } : { range: [] };
  return zoom.length && !byId("graph").hidden ? { zoom: [] } : { range: [] };
}

/**
 * Returns whether the key was used.
 * @param {import("./main.js").Page} page
 * @param {KeyboardEvent} event
 */
export function pressKey(page, event) {
  const { key } = event, { state, views } = page, target = /** @type {HTMLElement} */ (event.target);
  if (target.closest("dialog")) return false;
  const typing = target.matches("#search");
  if (typing && (key === "Escape" || key === "Enter")) target.blur();
  else if (typing) return false;
  const nextView = views[(views.findIndex((view) => view.key === state.view) + 1) % views.length];
  /** @type {Record<string, () => void>} */
  const actions = {
    ...Object.fromEntries(SHOWS.map((show, place) => [place + 1, () => page.has(show) && page.change({ show })])),
    0: () => page.change(state.show === "timeline" ? { span: [] } : { zoom: [] }),
    v: () => page.change({ view: nextView.key }),
    n: () => page.graph.step(false),
    N: () => page.graph.step(true),
    d: () => byId("theme").click(),
    t: () => byId("thread").hidden || byId("thread").click(),
    r: () => byId("strip").focus(),
    "/": () => byId("search").focus(),
    "?": openHelp,
    Escape: () => page.change(escapeFrom(state)),
  };
  if (key in actions) actions[key]();
  if (key in actions || typing) return true;
  if (target.matches("#strip") && page.strip.press(event)) return true;
  if (target.matches("#listing") || key === "Enter" && target.matches("button, input")) return false;
  if (target.closest("#tables")) return page.table.press(key, target);
  const stage = state.show === "timeline" ? page.timeline : byId("graph").hidden ? null : page.graph;
  if (!stage) return page.table.press(key, target);
  if (!stage.press(key)) return false;
  stage.frame.focus();
  return true;
}
