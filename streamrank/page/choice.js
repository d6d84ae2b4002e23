// What the reader has chosen to see. It lives in the URL's fragment, so a view can be shared.

const USUAL = { board: "default", category: "", end: "top", n: "10", item: "" };
const ALLOWED = { end: ["top", "bottom"], n: ["10", "25", "100"] };

export function chosen() {
  const given = new URLSearchParams(location.hash.slice(1));
  const choice = { ...USUAL };
  for (const [name, value] of given) {
    if (Object.hasOwn(USUAL, name) && value && (ALLOWED[name]?.includes(value) ?? true)) {
      choice[name] = value;
    }
  }
  return choice;
}

export function linkTo(changes) {
  const choice = Object.entries({ ...chosen(), ...changes });
  return `#${new URLSearchParams(choice.filter(([name, value]) => name === "board" || value !== USUAL[name]))}`;
}

export function choose(changes) {
  location.hash = linkTo(changes);
}
