// The table of functions, and the callers and callees of the chosen one.
import { byId, element } from "./dom.js";
import { sumFunctions, sumNeighbours } from "./sums.js";
import { amountText, changeText, countText, shareText } from "./words.js";

/** @typedef {import("./sums.js").FunctionSums} FunctionSums */

const ROWS_AT_ONCE = 100;
const MOST_NEIGHBOURS = 500;

/** The key to sort by, the heading, and the classes. */
const COLUMNS = [
  ["selfChange", "Self change", "number change"],
  ["totalChange", "Total change", "number change"],
  ["self", "Self", "number"],
  ["self", "", "number amount"],
  ["total", "Total", "number"],
  ["total", "", "number amount"],
  ["name", "Function", ""],
  ["file", "File", "file"],
];

/**
 * @param {number} part
 * @param {number} whole
 */
function shareCell(part, whole) {
  const cell = element("td", { className: "number share" }, shareText(part, whole));
  cell.style.setProperty("--share", shareText(part, whole));
  return cell;
}

export class FunctionTable {
  /**
   * @param {import("./profile.js").Profile} profile
   * @param {(changes: Partial<import("./state.js").State>) => void} change
   */
  constructor(profile, change) {
    this.profile = profile;
    this.change = change;
    this.hasFiles = profile.functions.some((func) => func.file);
    const columns = COLUMNS.filter(([key]) => profile.compared || !key.endsWith("Change"))
      .filter(([key]) => this.hasFiles || key !== "file");
    /** @type {import("./selection.js").Selection | null} */
    this.selection = null;
    /** @type {FunctionSums[]} */
    this.sums = [];
    /** @type {FunctionSums[]} Those that the search leaves, in order. */
    this.listed = [];
    this.sort = "";
    this.chosen = -1;

    byId("function-heads").append(element("tr", {}, ...columns.map(([key, heading, className]) => {
      const onclick = () => change({ sort: this.sort === key ? `-${key}` : key });
      return element("th", { className }, heading && element("button", { value: key, onclick }, heading));
    })));
    byId("more").onclick = () => this.addRows(10 * ROWS_AT_ONCE);
  }

  /**
   * @param {import("./selection.js").Selection} selection
   * @param {Uint8Array | null} matches
   * @param {string} sort
   */
  list(selection, matches, sort) {
    if (selection !== this.selection) this.sums = sumFunctions(this.profile, selection);
    this.selection = selection;
    this.sort = sort;
    const turned = sort.startsWith("-"), key = sort.slice(Number(turned)), order = this.orderBy(key);
    this.listed = this.sums.filter(({ index }) => !matches || matches[index]);
    this.listed.sort((a, b) => (turned ? order(b, a) : order(a, b)) || b.total - a.total || a.index - b.index);
    for (const head of byId("function-heads").querySelectorAll("button")) {
      const direction = (key === "name" || key === "file") === turned ? "descending" : "ascending";
      const cell = /** @type {HTMLElement} */ (head.parentElement);
      cell.setAttribute("aria-sort", head.value === key ? direction : "none");
    }
    byId("function-rows").replaceChildren();
    byId("functions").scrollTop = 0;
    this.addRows(ROWS_AT_ONCE);
  }

  /**
   * Names rise, and numbers fall by their size.
   * @param {string} key
   * @returns {(a: FunctionSums, b: FunctionSums) => number}
   */
  orderBy(key) {
    const { functions } = this.profile, { compare } = new Intl.Collator("en");
    if (key === "name" || key === "file") return (a, b) => compare(functions[a.index][key], functions[b.index][key]);
    const measure = key === "total" || key === "selfChange" || key === "totalChange" ? key : "self";
    return (a, b) => Math.abs(b[measure]) - Math.abs(a[measure]);
  }

  /**
   * @param {number} index
   * @param {HTMLElement[]} cells Those before the name.
   */
  row(index, cells) {
    const { name, inlined } = this.profile.functions[index];
    const note = inlined ? element("span", { className: "muted" }, " (inlined)") : "";
    const nameCell = element("td", { className: inlined ? "inlined" : "", title: name }, name, note);
    return element("tr", { onclick: () => this.change({ chosen: [index] }) }, ...cells, nameCell);
  }

  /** @param {number} count */
  addRows(count) {
    if (!this.selection) return;
    const { total, view: { isTime }, compared } = this.selection, body = byId("function-rows");
    for (const sums of this.listed.slice(body.children.length, body.children.length + count)) {
      const changes = (compared ? [sums.selfChange, sums.totalChange] : []).map((change) => {
        const className = `number ${change >= 0.5 ? "more" : change <= -0.5 ? "less" : "muted"}`;
        return element("td", { className }, changeText(change, isTime));
      });
      const shares = [sums.self, sums.total].flatMap((value) => [
        shareCell(value, total),
        element("td", { className: "number amount muted" }, amountText(value, isTime)),
      ]);
      const row = body.appendChild(this.row(sums.index, [...changes, ...shares]));
      const func = this.profile.functions[sums.index], file = func.kind === "mark" ? "" : func.file;
      if (this.hasFiles) row.append(element("td", { className: "file", title: file }, file));
    }
    const left = this.listed.length - body.children.length;
    Object.assign(byId("more"), { hidden: !left, textContent: `Show more (${countText(left)} left)` });
  }

  /** @param {number[]} wanted A function, or nothing for the first row. */
  choose([wanted]) {
    if (!this.selection) return;
    const { total } = this.selection, sums = this.sums.find(({ index }) => index === wanted) || this.listed[0];
    this.chosen = sums ? sums.index : -1;
    [...byId("function-rows").children].forEach((row, place) => {
      row.setAttribute("aria-selected", String(this.listed[place] === sums));
    });
    byId("chosen").textContent = sums ? this.profile.functions[sums.index].name : "No function";
    for (const [id, neighbours] of Object.entries(sumNeighbours(this.profile, this.selection, this.chosen))) {
      const rows = neighbours.slice(0, MOST_NEIGHBOURS)
        .map((each) => this.row(each.index, [shareCell(each.total, total)]));
      for (const row of rows) {
        row.tabIndex = 0;
        row.onkeydown = ({ key }) => {
          if (key === "Enter") row.click();
        };
      }
      byId(id).replaceChildren(...rows);
    }
  }

  /**
   * Returns whether the key is one of the table's.
   * @param {string} key
   */
  press(key) {
    if (key !== "ArrowUp" && key !== "ArrowDown") return false;
    const rows = byId("function-rows").children;
    const at = this.listed.slice(0, rows.length).findIndex(({ index }) => index === this.chosen);
    const place = Math.max(0, at + (key === "ArrowUp" ? -1 : 1));
    if (place === rows.length) this.addRows(ROWS_AT_ONCE);
    if (place < rows.length) {
      this.change({ chosen: [this.listed[place].index] });
      rows[place].scrollIntoView({ block: "nearest" });
    }
    return true;
  }
}
