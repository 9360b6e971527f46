// Building elements and wording numbers. A string only ever becomes a text node.

const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter(Boolean);
const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const empty = (text) => html("p", { class: "empty" }, text);

// Give `parent` these children by changing its own, so that focus, clicks and tooltips survive.
function show(parent, ...children) {
  const wanted = present(children).map((node) => (node instanceof Node ? node : new Text(node)));
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
  wanted.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (!old) return parent.append(node);
    if (old.isEqualNode(node)) return;
    if (old.nodeName !== node.nodeName || node instanceof Text) return old.replaceWith(node);
    for (const name of old.getAttributeNames()) {
      if (!node.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const { name, value } of node.attributes) old.setAttribute(name, value);
    show(old, [...node.childNodes]);
  });
}

// Users choose the keys, and "constructor" is a fair label.
const own = (object, key) => (object && Object.hasOwn(object, key) ? object[key] : undefined);
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), 0);
const naturally = new Intl.Collator("en", { numeric: true }).compare;

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 })
  .format;
const amount = (n) => (n < 1e6 ? whole(n) : compact(n));
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const signed = (n) => `${n < 0 ? "−" : "+"}${Math.abs(n).toFixed(2)}`;
const plural = (n, one, many = `${one}s`) => `${whole(n)} ${n === 1 ? one : many}`;

// Cut to `most` letters. Among `peers` that start alike, it keeps the parts where they differ.
function clipped(text, most, peers = []) {
  if (text.length <= most) return text;
  const fork = (peer) => text.split("").findIndex((letter, i) => letter !== peer[i]);
  const others = peers.filter((peer) => peer !== text);
  const forks = others.map((peer) => (peer.startsWith(text) ? text.length - 1 : fork(peer)));
  if (largest(forks) < most - 1) return `${text.slice(0, most - 1)}…`;
  const places = [...new Set([0, ...forks])].sort((a, b) => a - b);
  const size = Math.max(1, Math.floor(most / places.length) - 1);
  const starts = places.map((at) => Math.min(at, text.length - size));
  const kept = (i) => starts.some((start) => i >= start && i < start + size);
  const letters = text.split("").map((letter, i) => (kept(i) ? letter : kept(i - 1) ? "…" : ""));
  return letters.join("");
}

// With enough digits to tell it from a number that is `step` away.
function numeral(n, step = n / 100) {
  if (Math.abs(n) < 1e-300) return "0"; // as is the cut that parts zero from all above it
  const digits = Math.ceil(Math.log10(Math.abs(n / step) || 1)) + 1;
  const rounded = Number(n.toPrecision(Math.min(15, Math.max(2, digits))));
  const size = Math.abs(rounded);
  return size >= 1e15 || (size && size < 1e-4) ? rounded.toExponential() : String(rounded);
}
