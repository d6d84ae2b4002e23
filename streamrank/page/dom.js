// Changing the page in place. Text goes in only through `write`, so it is never read as HTML,
// and what has not changed is not touched, so focus and selection stay where they are.

export const find = (selector, root = document) => root.querySelector(selector);

export const copyOf = (template) => find(`template#${template}`).content.firstElementChild.cloneNode(true);

export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Write each text into the element that has its name as `data-text`. CSS hides the empty ones. */
export function fill(root, texts) {
  for (const [name, text] of Object.entries(texts)) {
    write(find(`[data-text=${name}]`, root), text ?? "");
  }
}

/** Give `parent` one copy of a template for each entry. An entry keeps its element, by key. */
export function list(parent, template, entries, keyOf, draw) {
  const old = new Map([...parent.children].map((child) => [child.key, child]));
  const children = entries.map((entry) => {
    const key = keyOf(entry);
    const child = old.get(key) ?? Object.assign(copyOf(template), { key });
    old.delete(key);
    draw(child, entry);
    return child;
  });
  for (const child of old.values()) {
    if (hasFocus(child)) parent.closest("[tabindex]")?.focus({ preventScroll: true });
    child.remove();
  }
  arrange(parent, children);
}

// An element that is moved loses focus and selection, so the others move round the one in use.
function arrange(parent, children) {
  if (!children.length) return;
  const fixed = children.find(isSelected) ?? children.find(hasFocus) ?? children[0];
  const focused = document.activeElement;
  if (!fixed.parentNode) parent.prepend(fixed);
  const at = children.indexOf(fixed);
  for (let i = at - 1; i >= 0; i--) {
    if (children[i].nextSibling !== children[i + 1]) children[i + 1].before(children[i]);
  }
  for (let i = at + 1; i < children.length; i++) {
    if (children[i].previousSibling !== children[i - 1]) children[i - 1].after(children[i]);
  }
  if (document.activeElement !== focused) focused.focus({ preventScroll: true });
}

const hasFocus = (element) => element.contains(document.activeElement);

const isSelected = (element) => !getSelection().isCollapsed && element.contains(getSelection().anchorNode);
