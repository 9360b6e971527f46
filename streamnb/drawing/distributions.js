// The charts of one feature's distribution in each class.

const OVERLAID_CLASSES = 3; // more than this get a row each

// Where each class's marks stand: on one floor, or each on its own.
function lanes(classes, width, axisRoom = 0) {
  const overlaid = classes.length <= OVERLAID_CLASSES;
  const height = overlaid ? 250 : Math.max(17, 280 / classes.length);
  const labels = labelsOf(classes);
  const room = overlaid ? axisRoom : roomFor(labels, 120);
  const floor = (i) => 4 + height * (overlaid ? 1 : i + 1);
  const [left, right] = [room + 12, width - 12];
  const frame = classes.map(({ label }, i) => [
    rule(left, floor(i), right, floor(i)),
    !overlaid && named(left - 10, floor(i) - Math.min(height / 2, 9), label, room, "end", {}, labels),
  ]);
  return { overlaid, height, floor, left, right, frame, bottom: floor(classes.length - 1) };
}

function gaussianChart({ means, deviations }, classes, width) {
  const { overlaid, height, floor, left, right, frame, bottom } = lanes(classes, width);
  const ends = classes.flatMap(({ index }) =>
    [-3, 3].map((z) => means[index] + z * deviations[index]),
  );
  let [low, high] = [Math.min(...ends), Math.max(...ends)];
  if (low === high) [low, high] = [-1, 1].map((side) => low + side * (Math.abs(low) / 10 || 1));
  const x = scale(low, high, left, right);
  // A class with one value has no spread, and is drawn as a spike.
  const spread = (index) => Math.max(deviations[index], (high - low) / 400);
  const narrowest = Math.min(...classes.map(({ index }) => spread(index)));
  const curves = classes.map(({ label, index, colour }, i) => {
    const peak = (height - 3) * (overlaid ? Math.max(0.04, narrowest / spread(index)) : 1);
    const points = Array.from({ length: 61 }, (_, step) => step / 10 - 3).map((z) => [
      x(means[index] + z * spread(index)),
      floor(i) - peak * Math.exp((-z * z) / 2),
    ]);
    const title = `${label}: mean ${numeral(means[index])}, deviation ${numeral(deviations[index])}`;
    return curve(points, floor(i), { class: `class ${colour}` }, title, overlaid ? "" : "thin");
  });
  const axis = ticks(low, high, width / 70).map(([at, text]) => [
    rule(x(at), 0, x(at), bottom),
    caption(x(at), bottom + 13, text),
  ]);
  return chart(width, bottom + 22, "The normal curve of each class", axis, frame, curves);
}

// For each class, the share of its weight in each value or bin.
function shares({ kind, counts, totals, weights }, classes) {
  const wholes = kind === "bernoulli" ? weights : (totals ?? weights);
  return classes.map(({ index }) => counts.map((row) => row[index] / (wholes[index] || 1)));
}

// Values or bins side by side. Bins are drawn equally wide, with the cut points between them.
function columnChart(feature, classes, width) {
  const { overlaid, height, floor, left, right, frame, bottom } = lanes(classes, width, 26);
  const { cuts, values, counts } = feature;
  const step = (right - left) / counts.length;
  const gap = (i) =>
    Math.min(cuts[i] - (cuts[i - 1] ?? -Infinity), (cuts[i + 1] ?? Infinity) - cuts[i]);
  const edges = cuts?.map((cut, i) => numeral(cut, Math.min(gap(i), Math.abs(cut) / 5)));
  const names = values ?? counts.map((_, j) => `${edges[j - 1] ?? "−∞"} to ${edges[j] ?? "∞"}`);
  const table = shares(feature, classes);
  const top = largest(table.flat()) || 1;
  const thickness = Math.min(60, (step * (overlaid ? 0.8 : 0.9)) / (overlaid ? classes.length : 1));
  const columns = classes.map(({ label, colour }, i) => {
    const offset = step / 2 + thickness * (overlaid ? i - classes.length / 2 : -0.5);
    const marks = table[i].map((share, j) => {
      const tall = ((height - 3) * share) / (overlaid ? top : largest(table[i]) || 1);
      const box = {
        x: left + j * step + offset,
        y: floor(i) - tall,
        width: thickness,
        height: tall,
      };
      return svg("rect", { ...box, rx: 1.5 }, tip(`${label}: ${percent(share)} in ${names[j]}`));
    });
    return svg("g", { class: `class ${colour}` }, marks);
  });
  const room = roomFor(edges ?? names, 100);
  const every = Math.ceil((room + 4) / step);
  const axis = (edges ?? names).map((text, j) => {
    const [x, y] = [left + (j + (edges ? 1 : 0.5)) * step, bottom + 13];
    if (edges) return j % every === 0 && [rule(x, bottom, x, bottom + 5), caption(x, y, text)];
    return every > 1
      ? named(x, y, text, room, "end", slanted(x, y), names)
      : named(x, y, text, room, "middle", {}, names);
  });
  const levels = (overlaid ? ticks(0, 100 * top, 5) : []).map(([at, text]) => {
    const y = bottom - ((height - 3) * at) / 100 / top;
    return [rule(left, y, right, y), caption(left - 6, y, `${text}%`, "end")];
  });
  const below = !edges && every > 1 ? 22 + room * 0.65 : 22;
  return chart(
    width,
    bottom + below,
    "The distribution in each class",
    frame,
    levels,
    columns,
    axis,
  );
}

// A row for each value, with a bar for each of a few classes.
function rowChart(feature, classes, width) {
  const table = shares(feature, classes);
  const room = roomFor(feature.values, width / 3);
  const thickness = feature.values.length > 8 ? 6 : 14;
  const step = Math.max(18, thickness * (classes.length + 1));
  const [bottom, top] = [step * feature.values.length, largest(table.flat()) || 1];
  const x = scale(0, top, room + 10, width - 16);
  const axis = ticks(0, 100 * top, width / 110).map(([at, text]) => [
    rule(x(at / 100), 0, x(at / 100), bottom),
    caption(x(at / 100), bottom + 12, `${text}%`),
  ]);
  const names = feature.values.map((value, j) =>
    named(room, (j + 0.5) * step, value, room, "end", {}, feature.values),
  );
  const rows = classes.map(({ label, colour }, i) => {
    const marks = table[i].map((share, j) => {
      const y = (j + 0.5) * step + thickness * (i - classes.length / 2);
      const box = { x: x(0), y, width: x(share) - x(0), height: thickness - 1, rx: 2 };
      return svg("rect", box, tip(`${label}: ${percent(share)} in ${feature.values[j]}`));
    });
    return svg("g", { class: `class ${colour}` }, marks);
  });
  return chart(width, bottom + 22, "The share of each value in each class", axis, names, rows);
}
