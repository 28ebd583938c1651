// Makes an element look like a newly rendered one, while focus, scrolling and charts stay put.

// The server does not know what the user has opened, ticked or chosen.
const USERS_CHOICES = ["open", "checked", "selected"];
const SCROLLING_REGIONS = "[tabindex], pre";

/**
 * @param {Element} current
 * @param {Element} wanted
 */
export function morph(current, wanted) {
  // Idiomorph may move an element, which resets its scrolling and, in some browsers, its focus.
  const focused = document.activeElement;
  const scrolled = [...current.querySelectorAll(SCROLLING_REGIONS)]
    .map((region) => ({ region, top: region.scrollTop, left: region.scrollLeft }))
    .filter(({ top, left }) => top || left);
  // @ts-expect-error: `static/vendor/` defines it, and base.html loads that.
  Idiomorph.morph(current, wanted, { callbacks: { beforeNodeMorphed, beforeAttributeUpdated } });
  for (const { region, top, left } of scrolled) region.scrollTo({ top, left });
  if (focused instanceof HTMLElement && focused !== document.activeElement) {
    focused.focus({ preventScroll: true });
  }
}

/** A form that the user has opened is left alone until it is closed. @param {Node} node */
function beforeNodeMorphed(node) {
  return !(node instanceof Element && node.matches("[data-keep], [data-keep-open][open]"));
}

/**
 * @param {string} name
 * @param {Element} element
 */
function beforeAttributeUpdated(name, element) {
  const isTyped = element instanceof HTMLInputElement && element.value !== element.defaultValue;
  return !USERS_CHOICES.includes(name) && !(name === "value" && isTyped);
}
