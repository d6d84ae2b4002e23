// How the rows have moved: as marks that last a while, and as a glide to their new places.

export const MEMORY_SECONDS = 30;

const calm = matchMedia("(prefers-reduced-motion: reduce)");
let sights = [];

/** Note the rows of a view, and return a function that gives a row's mark. */
export function marks(view, rows) {
  const time = performance.now();
  sights = sights.filter((sight) => sight.view === view && time - sight.time < 1000 * MEMORY_SECONDS);
  sights.push({ view, time, ranks: new Map(rows.map((row) => [row.item, row.rank])) });
  const { ranks } = sights[0];
  return ({ item, rank }) => {
    if (!ranks.has(item)) return { kind: "new", text: "new", said: "new" };
    const places = Math.abs(ranks.get(item) - rank);
    if (!places) return { kind: "", text: "", said: "" };
    const [kind, arrow] = rank < ranks.get(item) ? ["up", "▲"] : ["down", "▼"];
    return { kind, text: arrow + (places < 1000 ? places : ""), said: `${kind} ${places}` };
  };
}

/** Run `change`, and slide the children that it moves. */
export function gliding(parent, change) {
  const tops = new Map([...parent.children].map((child) => [child, child.offsetTop]));
  change();
  if (calm.matches) return;
  for (const [child, top] of tops) {
    if (child.isConnected && child.offsetTop !== top) {
      const transform = [`translateY(${top - child.offsetTop}px)`, "none"];
      child.animate({ transform }, { duration: 400, easing: "ease-in-out" });
    }
  }
}
