// An item as a link to its explanation: on the board, among matches and among neighbours.

import { chosen, linkTo } from "./choice.js";
import { fill, find, list } from "./dom.js";

export const names = ({ item, name }) => ({ name: name || item, id: name ? item : null });

export function drawLink(element, entry) {
  fill(element, names(entry));
  const link = find("a", element);
  link.href = linkTo({ item: entry.item });
  link.title = entry.name || entry.item;
  link.ariaCurrent = entry.item === chosen().item ? "true" : null;
}

export function drawItems(parent, entries, figureOf) {
  list(parent, "entry", entries, (entry) => entry.item, (element, entry) => {
    drawLink(element, entry);
    fill(element, { rank: entry.rank?.toLocaleString("en"), figure: figureOf(entry) });
  });
}
