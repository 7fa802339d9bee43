// Makes and updates elements. A string only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | false | null | undefined | Children} Child */
/** @typedef {Child[]} Children */
/**
 * @typedef {object} Handlers
 * @property {(event: MouseEvent) => unknown} [click]
 * @property {(event: Event) => unknown} [change]
 * @property {(event: Event) => unknown} [input]
 * @property {(event: SubmitEvent) => unknown} [submit]
 * @property {(event: KeyboardEvent) => unknown} [keydown]
 * @property {(event: PointerEvent) => unknown} [pointerenter]
 * @property {(event: PointerEvent) => unknown} [pointerleave]
 * @property {(event: FocusEvent) => unknown} [blur]
 */
/** @typedef {Record<string, string | number | boolean | null | undefined | Handlers> & {on?: Handlers}} Attributes */

/** @type {WeakMap<Element, Handlers>} */
const handlers = new WeakMap();

/** @param {Child} child @returns {Node[]} */
function nodesOf(child) {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  if (!child) return [];
  return [typeof child === "string" ? new Text(child) : child];
}

/** @param {HTMLElement} element @param {string} name @param {string} value */
function setAttribute(element, name, value) {
  // The content policy forbids the attribute, but not the property.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

/** @param {Element} element @param {Handlers} wanted */
function listen(element, wanted) {
  for (const type of Object.keys({ ...handlers.get(element), ...wanted })) {
    Reflect.set(element, `on${type}`, Reflect.get(wanted, type) ?? null);
  }
  handlers.set(element, wanted);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes One that is false or missing is left out.
 * @param {Children} children
 */
export function h(tag, { on, ...attributes } = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === null || value === undefined) continue;
    setAttribute(element, name, value === true ? "" : String(value));
  }
  if (on) listen(element, on);
  element.append(...nodesOf(children));
  return element;
}

/** @param {string} id One that index.html has. */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** Names each node by its kind and its `data-key`, and counts those that are alike. @param {Node[]} nodes */
function identify(nodes) {
  /** @type {Map<string, number>} */
  const seen = new Map();
  const pairs = nodes.map((node) => {
    const kind = `${node.nodeName} ${node instanceof HTMLElement ? node.dataset.key : ""}`;
    seen.set(kind, (seen.get(kind) ?? 0) + 1);
    return /** @type {const} */ ([`${seen.get(kind)} ${kind}`, node]);
  });
  return new Map(pairs);
}

/** @param {Node} shown @param {Node} wanted */
function update(shown, wanted) {
  if (!(shown instanceof HTMLElement && wanted instanceof HTMLElement)) {
    if (shown.nodeValue !== wanted.nodeValue) shown.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (!wanted.hasAttribute(name) && name !== "open") shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) !== value) setAttribute(shown, name, value);
  }
  listen(shown, handlers.get(wanted) ?? {});
  updateChildren(shown, [...wanted.childNodes]);
}

/** @param {HTMLElement} parent @param {Node[]} children */
function updateChildren(parent, children) {
  const shown = identify([...parent.childNodes]);
  const wanted = identify(children);
  for (const [name, node] of shown) if (!wanted.has(name)) parent.removeChild(node);
  let place = parent.firstChild;
  for (const [name, node] of wanted) {
    const kept = shown.get(name);
    if (kept) update(kept, node);
    if (place && kept === place) place = place.nextSibling;
    else parent.insertBefore(kept ?? node, place);
  }
}

/**
 * Gives `parent` these children by changing only what differs, so that focus, selection and scroll
 * positions outlast a refresh. If the focused element goes, the focus stays at `parent`.
 * @param {HTMLElement} parent @param {Children} children
 */
export function patch(parent, ...children) {
  const hadFocus = parent.contains(document.activeElement);
  updateChildren(parent, nodesOf(children));
  if (!hadFocus || parent.contains(document.activeElement)) return;
  parent.tabIndex = -1;
  parent.focus({ preventScroll: true });
}
