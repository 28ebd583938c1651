// Makes an element look like a newly rendered one, while focus, scrolling and charts stay put.

/**
 * @param {Node} current
 * @param {Node} wanted
 */
export function morph(current, wanted) {
  if (!(current instanceof Element && wanted instanceof Element)) {
    if (current.nodeValue !== wanted.nodeValue) current.nodeValue = wanted.nodeValue;
  } else if (!current.hasAttribute("data-keep")) {
    copyAttributes(current, wanted);
    morphChildren(current, wanted);
  }
}

/**
 * @param {Element} current
 * @param {Element} wanted
 */
function copyAttributes(current, wanted) {
  // Whether it is open is the user's choice, which the server does not know.
  if (current instanceof HTMLDetailsElement) wanted.toggleAttribute("open", current.open);
  for (const name of current.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) current.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (current.getAttribute(name) !== value) current.setAttribute(name, value);
  }
}

/**
 * @param {Element} current
 * @param {Element} wanted
 */
function morphChildren(current, wanted) {
  const wantedIds = new Set([...wanted.children].map(idOf));
  for (const child of [...current.children]) {
    if (child.id && !wantedIds.has(child.id)) child.remove();
  }
  const byId = new Map([...current.children].map((child) => [child.id, child]));
  let next = current.firstChild;
  for (const node of [...wanted.childNodes]) {
    const match = idOf(node) ? byId.get(idOf(node)) : isLike(next, node) ? next : null;
    if (!match) {
      current.insertBefore(node, next);
      continue;
    }
    // Removing what lies before it, since moving it would drop its focus and scroll position.
    while (next && next !== match && !idOf(next)) next = removeAndAdvance(next);
    if (next === match) next = match.nextSibling;
    else current.insertBefore(match, next);
    morph(match, node);
  }
  while (next) next = removeAndAdvance(next);
}

/** @param {ChildNode} node */
function removeAndAdvance(node) {
  const after = node.nextSibling;
  node.remove();
  return after;
}

/** @param {Node} node */
function idOf(node) {
  return node instanceof Element ? node.id : "";
}

/**
 * @param {Node | null} node
 * @param {Node} other
 */
function isLike(node, other) {
  return node !== null && !idOf(node) && node.nodeName === other.nodeName;
}
