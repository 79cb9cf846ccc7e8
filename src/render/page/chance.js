// Whether the chance of sampling explains a change. It is the test of profile/compare/changes.c.

const FALSE_ALARM_RATE = 0.01;

/**
 * The G statistic, with Yates's correction, where `odds` old samples were expected for each new one.
 * @param {number} then
 * @param {number} now
 * @param {number} odds
 */
function deviance(then, now, odds) {
  const all = then + now, expected = all * odds / (1 + odds);
  if (!(Math.abs(then - expected) > 0.5 && expected > 0 && expected < all)) return 0;
  const old = then + (then > expected ? -0.5 : 0.5);
  return 2 * (old * Math.log(old / expected) + (all - old) * Math.log((all - old) / (all - expected)));
}

/**
 * How unlikely a change is to be chance, as chi-squared.
 * @param {import("./selection.js").Selection} selection
 * @param {number} value
 * @param {number} before
 */
export function evidenceOf({ worth, worthBefore, total, scaled }, value, before) {
  const odds = worth / worthBefore, own = deviance(before / worthBefore, value / worth, odds);
  return scaled ? own + deviance((total - before) / worthBefore, (total - value) / worth, odds) : own;
}

/**
 * @param {number} evidence
 * @param {number} rowCount How many changes are looked at.
 */
export function isBeyondChance(evidence, rowCount) {
  // This is erfc(x) to within 1% wherever it is near the limit.
  const x = Math.sqrt(Math.max(evidence, 0) / 2);
  const chance = 2 * Math.exp(-x * x) / (Math.sqrt(Math.PI) * (x + Math.sqrt(x * x + 2)));
  return chance * (rowCount + 1) < FALSE_ALARM_RATE;
}
