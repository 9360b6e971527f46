// The parts that charts share.

const COLOURS = 10; // with more classes than this, names tell them apart
const SHOWN_CLASSES = 30;
const LETTER = 6.8; // pixels, about

const colour = (model, label) =>
  model.labels.length > COLOURS ? "accent" : `c${Math.max(0, model.labels.indexOf(label))}`;

// The heaviest classes, by name. `index` is the place in a feature's lists.
function shownClasses(model) {
  return model.labels
    .map((label, index) => ({ label, index, colour: colour(model, label) }))
    .sort((a, b) => model.classes[b.label] - model.classes[a.label])
    .slice(0, SHOWN_CLASSES)
    .sort((a, b) => naturally(a.label, b.label));
}

const classNote = ({ labels }) =>
  labels.length > SHOWN_CLASSES &&
  html("small", {}, `The ${SHOWN_CLASSES} most common of ${whole(labels.length)} classes.`);

const scale = (low, high, from, to) => (value) =>
  from + ((value - low) / (high - low || 1)) * (to - from);

// About `count` round numbers in the range, with their text.
function ticks(low, high, count) {
  const rough = (high - low) / Math.max(2, count);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= rough);
  const first = Math.ceil(low / step - 1e-9);
  const length = Math.min(30, Math.floor(high / step + 1e-9) - first + 1) || 0;
  return Array.from({ length }, (_, i) => (first + i) * step).map((at) => [at, numeral(at, step)]);
}

const chart = (width, height, title, ...marks) =>
  svg("svg", { width, height, role: "img", "aria-label": title }, marks);
const tip = (text) => svg("title", {}, text);
const rule = (x1, y1, x2, y2) => svg("line", { x1, y1, x2, y2, class: "grid" });
const caption = (x, y, text, anchor = "middle", attributes = {}) =>
  svg("text", { x, y, "text-anchor": anchor, ...attributes }, text);

// A user's name for something, cut to fit in `room` pixels and still differ from its `peers`.
function named(x, y, text, room, anchor = "end", attributes = {}, peers = []) {
  const short = clipped(text, Math.max(2, Math.floor(room / LETTER)), peers);
  return caption(x, y, [short, tip(text)], anchor, { class: "ink", ...attributes });
}
const labelsOf = (entries) => entries.map(({ label }) => label);
const roomFor = (names, most) => Math.min(most, LETTER * largest(names.map((n) => n.length)) + 4);
const slanted = (x, y, degrees = 40) => ({ transform: `rotate(${-degrees} ${x} ${y})` });

const path = (points) => `M${points.map(([x, y]) => `${x.toFixed(1)},${y.toFixed(1)}`).join("L")}`;

// A line, shaded down to `floor`.
const curve = (points, floor, attributes, title, weight = "") =>
  svg(
    "g",
    attributes,
    title && tip(title),
    svg("path", { class: "area", d: `${path(points)}V${floor}H${points[0][0]}Z` }),
    svg("path", { class: `line ${weight}`, d: path(points) }),
  );

function sparkline(values) {
  if (values.length < 2) return null;
  const [x, y] = [scale(0, values.length - 1, 0, 100), scale(0, Math.max(10, ...values), 25, 2)];
  const points = values.map((value, i) => [x(i), y(value)]);
  const frame = { viewBox: "0 0 100 26", preserveAspectRatio: "none", "aria-hidden": true };
  return svg("svg", frame, curve(points, 25, { class: "accent" }, null, "thin"));
}

const dot = (colour) => html("i", { class: colour });
const legend = (entries) =>
  html(
    "p",
    { class: "legend" },
    entries.map(({ label, colour }) => html("span", {}, dot(colour), clipped(label, 40, labelsOf(entries)))),
  );

// Rows of {name, note, value, text, colour, button}. Negative values go left from a common zero.
function bars(rows, atLeast = 0) {
  const [values, names] = [rows.map((row) => row.value), rows.map((row) => row.name)];
  const low = -largest(values.map((value) => -value));
  const x = scale(low, Math.max(atLeast, largest(values)), 0, 100);
  return rows.map(({ name, note, value, text, colour = "accent", button }) =>
    html(
      button ? "button" : "div",
      { class: "bar", ...button },
      html("span", { title: name }, clipped(name, 90, names), note && html("small", {}, clipped(note, 40))),
      svg(
        "svg",
        { class: colour, "aria-hidden": true },
        svg("rect", { class: "track", width: "100%", height: 9, rx: 3 }),
        svg("rect", {
          x: `${x(Math.min(0, value))}%`,
          width: `${Math.abs(x(value) - x(0))}%`,
          height: 9,
          rx: 3,
        }),
      ),
      html("span", {}, text),
    ),
  );
}
