// The switches above the board.

import { choose } from "./choice.js";
import { find } from "./dom.js";

const LONGEST_LABEL = 60;

const controls = find("#controls");
const offered = new WeakMap();
let shown;

controls.addEventListener("change", ({ target }) => choose({ [target.name]: target.value }));

export function drawControls(choice, boards, categories) {
  const isNew = JSON.stringify(choice) !== shown;
  shown = JSON.stringify(choice);
  const options = {
    board: boards.map((board) => board.name),
    category: ["", ...categories],
  };
  for (const select of controls.querySelectorAll("select")) {
    const value = choice[select.name];
    // One that has focus may be open, and a change would close it or move its highlight.
    if (select === document.activeElement && (!isNew || select.value === value)) continue;
    if (select.name in options) offer(select, [...new Set([...options[select.name], value])]);
    select.value = value;
  }
  find(`[name=end][value=${choice.end}]`, controls).checked = true;
}

function offer(select, values) {
  if (offered.get(select) === JSON.stringify(values)) return;
  offered.set(select, JSON.stringify(values));
  select.replaceChildren();
  for (const value of values) select.add(new Option(label(value), value));
}

function label(value) {
  const letters = [...(value || "All items")];
  return letters.slice(0, LONGEST_LABEL).join("") + (letters.length > LONGEST_LABEL ? "…" : "");
}
