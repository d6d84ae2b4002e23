// Finding an item by a part of its name or id.

import { get, onBoard, Refusal, Unreachable } from "./api.js";
import { chosen } from "./choice.js";
import { fill, find } from "./dom.js";
import { counted } from "./format.js";
import { drawItems } from "./items.js";

const PAUSE_MS = 150;
const MOST_MATCHES = 8;

const form = find("#search");
const input = find("input", form);
let timer;

input.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(search, PAUSE_MS);
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  clearTimeout(timer);
  await search();
  find("a", form)?.click();
});

form.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const stops = [input, ...form.querySelectorAll("a")];
  stops[stops.indexOf(event.target) + step]?.focus();
});

form.addEventListener("click", ({ target }) => target.closest("a") && clear());
addEventListener("hashchange", clear); // The matches' links hold the old choice.

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, select")) return;
  event.preventDefault();
  input.focus();
});

async function search() {
  const text = input.value;
  let matches = [];
  let outcome = null;
  try {
    if (text.trim()) {
      ({ matches } = await get(onBoard(chosen().board, "search"), { q: text.trim(), n: MOST_MATCHES }));
      if (!matches.length) outcome = "No item matches.";
    }
  } catch (error) {
    if (!(error instanceof Refusal || error instanceof Unreachable)) throw error;
    outcome = error.message;
  }
  if (input.value === text) draw(matches, outcome);
}

function draw(matches, outcome) {
  drawItems(find("ul", form), matches, (match) => counted(match.votes, "vote"));
  fill(form, { outcome });
}

function clear() {
  input.value = "";
  timer = setTimeout(search); // Not at once, since a link that has left the page leads nowhere.
}
