// Why one item has its score. It says in sentences what `streamrank explain` says in a table.

import { get, ifRefused, onBoard } from "./api.js";
import { choose, linkTo } from "./choice.js";
import { fill, find } from "./dom.js";
import { counted, fixed, percent } from "./format.js";
import { drawItems, names } from "./items.js";

const WEIGHTED = ["bayes", "quantile", "dirichlet"];

const section = find("#item");
let shown;

find("button", section).addEventListener("click", close);
section.addEventListener("keydown", ({ key }) => key === "Escape" && close());

function close() {
  (find("#board a[aria-current]") ?? find("#search input")).focus();
  choose({ item: "" });
}

export async function readItem({ board, category, item }) {
  if (!item) return {};
  const ask = (route, more) =>
    get(onBoard(board, route), { item, category, ...more }).catch(ifRefused(404, () => null));
  const told = await ask("explain");
  if (!told?.rank) return { told };
  const [found, around] = await Promise.all([ask("items"), ask("around", { n: 5 })]);
  return { told, percentile: found?.rows[0]?.percentile, neighbours: around?.rows };
}

export function drawItem({ item }, { told, percentile, neighbours = [] }) {
  section.hidden = !item;
  find("#hint").hidden = Boolean(item);
  find("#reasons").hidden = !told;
  fill(section, { ...names(told ?? { item }), absence: absence(told) });
  if (told) drawReasons(told, percentile);
  drawItems(find("ol", section), neighbours, (row) => fixed(row.score, 3));

  // Follow a new choice, which on a phone is below the board; but not the one that the page opens with.
  if (item && shown !== undefined && item !== shown) section.focus();
  shown = item;
}

function absence(told) {
  if (!told) return "It has no live vote.";
  return told.rank ? null : `It is not on the board: ${told.reason}.`;
}

function drawReasons(told, percentile) {
  fill(section, {
    rank: told.rank ? fixed(told.rank) : "–",
    score: fixed(told.score, 3),
    percentile: percentile === undefined ? "–" : fixed(Math.floor(10 * percentile) / 10, 1),
    own: own(told),
    assumed: told.prior_share ? assumed(told) : null,
    margin: told.margin ? margin(told) : null,
    interval:
      "low" in told
        ? `Its ${percent(told.interval)} interval is ${fixed(told.low, 3)} to ${fixed(told.high, 3)}.`
        : "It has no interval: a count with a sum or a mean gives no spread.",
    needed: told.votes_to_next ? counted(told.votes_to_next, "more top vote") : "No number of top votes",
    rival: told.next_name || told.next_item,
  });
  find(".blend", section).style.setProperty("--share", `${100 * told.own_share}%`);
  find("#rival").hidden = told.next_item === null;
  find("#rival a").href = linkTo({ item: told.next_item ?? "" });
}

function own({ own, own_share, mean, votes, weight }) {
  const faded = weight === undefined ? "" : ` faded to a weight of ${fixed(weight, 2)},`;
  const value = own === mean ? "with a mean of" : `with a mean of ${fixed(mean, 3)}, counted as`;
  return `${percent(own_share)} of its score comes from its ${counted(votes, "vote")},${faded} ${value} ${fixed(own, 3)}.`;
}

function assumed({ method, prior, prior_share, target }) {
  const isWeighted = WEIGHTED.includes(method);
  const source = isWeighted || target === prior.mean ? "the prior" : "the method’s starting point";
  const worth = isWeighted ? `, which is worth ${fixed(prior.weight, 2)} votes` : "";
  return `${percent(prior_share)} comes from ${source} of ${fixed(target, 3)}${worth}.`;
}

const margin = ({ margin }) =>
  `A margin for doubt ${margin > 0 ? "takes off" : "adds"} ${fixed(Math.abs(margin), 3)}.`;
