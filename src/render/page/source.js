// The chosen function's source, or its instructions.
import { byId, element, shareCell } from "./dom.js";
import { amountsIn, passagesOf } from "./listings.js";
import { amountText } from "./words.js";

const ROUNDING = 1e-9;

/** @param {import("./listings.js").Passage} passage */
function passageHeading({ file, inlined }) {
  const remark = !file ? ""
    : file.denied ? `Its text is left out, as ${file.trouble}. --source-dir FOLDER allows it.`
      : file.trouble ? `(${file.trouble})`
        : file.changed ? "It was changed after the recording, so its lines may have moved." : "";
  return element("tr", { className: "passage" }, element("td", { colSpan: 4 },
    inlined && element("span", { className: "inlined" }, `${inlined} (inlined) `),
    file ? file.path : "Instructions",
    element("span", { className: "muted" }, remark && ` ${remark}`)));
}

/**
 * @param {import("./listings.js").ListedRow} row
 * @param {import("./listings.js").Amounts} whole
 */
function listedRow({ self, total, place, text, afterGap }, whole) {
  const row = element("tr", { className: afterGap ? "gap" : "" },
    self ? shareCell(self, whole.self) : element("td", {}),
    total ? shareCell(total, whole.total) : element("td", {}),
    element("td", { className: "place" }, place),
    element("td", { className: "code" }, text));
  const heat = (total || self) / whole.total;
  if (heat) row.style.setProperty("--heat", `${Math.round(25 + 75 * Math.sqrt(heat))}%`);
  return row;
}

/**
 * @param {import("./profile.js").Func | undefined} func
 * @param {boolean} isListed
 */
function whyUnlisted(func, isListed) {
  if (!func) return "Choose a function below.";
  if (func.name.startsWith("[")) return `${func.name} is no function, so it has no source.`;
  if (isListed) return `No sample of this view is in a known line of ${func.name}.`;
  return `The page has no lines of ${func.name}: it is tiny, or has no debug information. Try stint annotate.`;
}

/**
 * @param {import("./listings.js").Listings} listings
 * @param {import("./profile.js").Func | undefined} func
 * @param {number} index
 * @param {import("./selection.js").View} view
 * @param {number} narrowedTotal What the chosen thread and range leave of its Total. Lines cannot follow those.
 */
export function showSource(listings, func, index, { events, unit }, narrowedTotal) {
  const listed = listings.functions.get(index), passages = listed ? passagesOf(listings, listed, events) : [];
  const whole = amountsIn(listed?.sums || [], events), total = amountText(whole.total, unit);
  const isPartial = passages.length > 0 && narrowedTotal < whole.total * (1 - ROUNDING);
  byId("widen").hidden = !isPartial;
  byId("listing").hidden = isPartial || !passages.length;
  byId("source-note").textContent = !passages.length ? whyUnlisted(func, Boolean(listed?.lines.length))
    : isPartial ? `Lines are known only for all ${total} of this function, of which you have chosen ` +
      `${amountText(narrowedTotal, unit)}.`
      : `Self is a share of the function's own ${amountText(whole.self, unit)}, ` +
        `and Total of its ${total} with callees.`;
  const body = byId("source-rows");
  /** @type {{weight: number, row?: HTMLElement}} */
  let hottest = { weight: 0 };
  body.replaceChildren();
  for (const passage of passages) {
    body.append(passageHeading(passage));
    const indent = Math.min(...passage.rows.map(({ text }) => text ? text.search(/\S|$/) : Infinity));
    for (const each of passage.rows) {
      const row = body.appendChild(listedRow(each, whole)), weight = each.total || each.self;
      row.style.setProperty("--indent", String(indent));
      if (passage === passages[0] && weight > hottest.weight) hottest = { weight, row };
    }
  }
  const frame = byId("listing");
  frame.scrollTo(0, hottest.row ? hottest.row.offsetTop - frame.clientHeight / 2 : 0);
}
