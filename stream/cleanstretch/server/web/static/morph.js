// Changes a part of the page into its newer copy, in place. Nodes that stay keep their focus, selection and typed text.

import { all } from "./page.js";

// The reader's own doing, of which the server's copy knows nothing.
const OWN_ATTRIBUTES = ["open", "aria-busy", "data-done", "data-fresh"];

// A form that has been begun keeps what it was about, so that it records nothing that the reader has not seen.
const isBegun = (node) => node.matches?.("form:has(:checked)");

// A row that someone else has reviewed stays while the reader is at it, or the next key would land on another.
const isInUse = (node) =>
  node.matches?.(".queue > li:is(:focus-within:not([data-done]), :has(:checked, .problem, [aria-busy]))");

const stays = (node) => node.matches?.("[data-added], [data-steady] > li:not([data-done])") || isInUse(node);

export function morph(old, next, byId = new Map(all("[id]", old).map((one) => [one.id, one]))) {
  if (isBegun(old) || old.isEqualNode(next)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = next.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (OWN_ATTRIBUTES.includes(name) || old.getAttribute(name) === value) continue;
    value === null ? old.removeAttribute(name) : old.setAttribute(name, value);
  }
  const unnamed = Map.groupBy(
    [...old.childNodes].filter((node) => !node.id && !stays(node)),
    (node) => node.nodeName,
  );
  const pairs = [...next.childNodes].map((child) => {
    const known = child.id ? byId.get(child.id) : unnamed.get(child.nodeName)?.shift();
    const fits = known?.nodeName === child.nodeName && !known.contains(old);
    return [fits ? known : child.cloneNode(child.nodeName === "TEMPLATE"), child];
  });
  const wanted = new Set(pairs.map(([node]) => node));
  // A steady list is worked from top to bottom, so its rows keep their order, and new ones come last.
  const kept = old.matches("[data-steady]") ? [...old.children].filter((row) => wanted.has(row) || stays(row)) : [];
  arrange(old, new Set([...kept, ...wanted]));
  for (const [node, child] of pairs) morph(node, child, byId);
}

// An element that is moved loses the focus, so where there is a choice, the text between elements moves.
function arrange(parent, wanted) {
  for (const node of [...parent.childNodes]) if (!wanted.has(node) && !stays(node)) node.remove();
  let place = parent.firstChild;
  for (const node of wanted) {
    const passes = () => !wanted.has(place) || (place instanceof Text && node instanceof Element && node.isConnected);
    while (place && passes()) place = place.nextSibling;
    if (place === node) place = node.nextSibling;
    else parent.insertBefore(node, place);
  }
}
