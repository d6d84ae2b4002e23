// The board: its rows and their interval bars, or what to do when it has none.

import { get, ifRefused, onBoard } from "./api.js";
import { fill, find, list } from "./dom.js";
import { axis, counted, fixed, percent } from "./format.js";
import { drawLink } from "./items.js";
import { gliding, marks, MEMORY_SECONDS } from "./movement.js";
import { period } from "./period.js";

const USUAL_INTERVAL = 0.95;
const CAUTIOUS = ["wilson", "quantile", "dirichlet"];

const section = find("#board");
const withoutSpread = new Set();

export async function readBoard({ board, category, end, n }, { settings }) {
  // An ETag outlasts a tick of the clock, so a kept copy would show an old time.
  const cache = settings.window || settings.half_life ? "no-store" : undefined;
  const ask = (interval) => get(onBoard(board, end), { n, category, interval }, cache);
  if (settings.interval || withoutSpread.has(board)) return ask();
  // A board that was seeded with bare totals refuses intervals, and is shown without bars.
  return ask(USUAL_INTERVAL).catch(
    ifRefused(400, async () => {
      const page = await ask();
      withoutSpread.add(board);
      return page;
    }),
  );
}

export function drawBoard(choice, about, page) {
  const { board, category, end, n } = choice;
  const { rows } = page;
  const hasBars = rows.some((row) => "low" in row);
  const range = hasBars ? axis(rows.flatMap((row) => [row.low, row.score, row.high]), 0.01) : null;
  const markOf = marks(JSON.stringify([board, category, end, n]), rows);
  const body = find("tbody", section);
  gliding(body, () =>
    list(body, "row", rows, (row) => row.item, (line, row) => drawRow(line, row, markOf(row), range)),
  );

  const isUnused = !page.votes && !category && !(page.since && page.version);
  find("table", section).hidden = !rows.length;
  find("table", section).classList.toggle("bare", !hasBars);
  section.dataset.end = end;
  find("#first-vote").hidden = !isUnused;
  fill(section, {
    from: range && fixed(range.low, range.digits),
    chance: `${percent(about.settings.interval ?? USUAL_INTERVAL)} interval`,
    to: range && fixed(range.high, range.digits),
    period: period(about.settings, page),
    command: firstVote(about.scale),
    nothing: rows.length || isUnused ? null : whyEmpty(page, category),
    summary: page.votes ? summary(choice, about, page) : null,
  });
}

function drawRow(line, row, mark, range) {
  drawLink(line, row);
  fill(line, {
    rank: fixed(row.rank),
    move: mark.text,
    score: fixed(row.score, 3),
    votes: fixed(row.votes),
    mean: fixed(row.mean, 2),
  });
  Object.assign(find(".move span", line), { className: mark.kind, ariaLabel: mark.said });
  if (!range) return;
  const bar = find(".bar", line);
  bar.title = `${fixed(row.low, 3)} to ${fixed(row.high, 3)}`;
  for (const point of ["low", "score", "high"]) {
    bar.style.setProperty(`--${point}`, `${100 * range.share(row[point])}%`);
  }
}

function firstVote(scale) {
  const vote = `{"item": "kettle", "user": "ada", "rating": ${scale.high}}`;
  return `curl ${new URL("v1/events", location)} -d '${vote}'`;
}

function whyEmpty({ votes, since }, category) {
  if (votes) return "No item is on this board: each has too few votes, or is hidden or unavailable.";
  return `No item${category ? " in this category" : ""} has a vote${since ? " in this window" : ""}.`;
}

function summary({ category, end }, { method }, { votes, items, prior }) {
  const sentences = [
    `${counted(votes, "vote")} on ${counted(items, "item")}, ranked by ${method}.`,
    // The charts show the whole board's prior, and a category may have its own.
    category && `Here μ is ${fixed(prior.mean, 4)} and C is ${fixed(prior.weight, 2)}.`,
    end === "bottom" && "Rank 1 is the worst.",
    end === "bottom" && CAUTIOUS.includes(method) && "Scores here are upper bounds.",
    `Arrows show the last ${MEMORY_SECONDS} seconds.`,
  ];
  return sentences.filter(Boolean).join(" ");
}
