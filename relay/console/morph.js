// Updates a page in place, so that a refresh keeps the keyboard focus, selected text and whatever
// the user is typing.

/** @type {(shown: Node, fresh: Node) => void} */
function morph(shown, fresh) {
  if (!(shown instanceof HTMLElement && fresh instanceof HTMLElement) || shown.tagName !== fresh.tagName) {
    if (!shown.isEqualNode(fresh)) shown.parentNode?.replaceChild(fresh, shown);
    return;
  }
  if (shown instanceof HTMLFormElement) return;
  const names = new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()]);
  names.delete("open");
  for (const name of names) {
    const value = fresh.getAttribute(name);
    if (value === null) shown.removeAttribute(name);
    else if (value !== shown.getAttribute(name)) shown.setAttribute(name, value);
  }
  // A button that looks unchanged may act on different entries, so its handler is replaced.
  shown.onclick = fresh.onclick;
  morphChildren(shown, [...fresh.childNodes]);
}

/** @type {(parent: HTMLElement, fresh: Node[]) => void} */
export function morphChildren(parent, fresh) {
  const shown = [...parent.childNodes];
  fresh.forEach((node, place) => (shown[place] ? morph(shown[place], node) : parent.append(node)));
  shown.slice(fresh.length).forEach((node) => node.remove());
}

/** @type {(parent: HTMLElement) => string} */
const keysIn = (parent) => JSON.stringify([...parent.querySelectorAll("[data-key]")].map((item) => item.getAttribute("data-key")));

/**
 * Whether the update would add, remove or reorder cards or rows while the pointer or the keyboard's
 * focus is on one. The next click would then hit something else.
 * @type {(shown: HTMLElement, fresh: HTMLElement) => boolean}
 */
export const wouldMove = (shown, fresh) =>
  shown.querySelector("[data-key]:hover, [data-key] :focus-visible") !== null && keysIn(shown) !== keysIn(fresh);
