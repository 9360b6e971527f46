// How good the predictions are: accuracy over time, and the confusion matrix.

function accuracyPanel(model, width, height) {
  const { history, metrics } = model;
  if (!history.length) return empty("The curve starts once more labelled records have come.");
  const [left, right, top, bottom] = [38, width - 18, 8, height - 66];
  const least = Math.min(...history.flatMap(([, accuracy, baseline]) => [accuracy, baseline]));
  const [floor, last] = [Math.max(0, Math.floor(least * 10 - 0.2) / 10), history.at(-1)];
  const first = history.length > 1 ? history[0][0] : 0;
  const [x, y] = [scale(first, last[0], left, right), scale(floor, 1, bottom, top)];
  const series = (column) => history.map((point) => [x(point[0]), y(point[column])]);
  const now = metrics.recent ?? { accuracy: last[1], baseline: last[2] };
  return [
    legend([
      { label: `Model ${percent(now.accuracy)}`, colour: "accent" },
      { label: `Baseline (the majority class) ${percent(now.baseline)}`, colour: "soft" },
    ]),
    chart(
      width,
      height - 28,
      "Accuracy and its baseline, by the number of labelled records",
      ticks(100 * floor, 100, 5).map(([at, text]) => [
        rule(left, y(at / 100), right, y(at / 100)),
        caption(left - 6, y(at / 100), `${text}%`, "end"),
      ]),
      ticks(first, last[0], width / 90).map(([at]) => caption(x(at), bottom + 13, amount(at))),
      caption((left + right) / 2, bottom + 31, "labelled records"),
      curve(series(1), bottom, { class: "accent" }),
      svg("path", { class: "line dashed soft", d: path(series(2)) }),
      svg("circle", { class: "soft", cx: x(last[0]), cy: y(last[2]), r: 2.5 }),
      svg("circle", { class: "accent", cx: x(last[0]), cy: y(last[1]), r: 3.5 }),
    ),
  ];
}

function confusionCell(x, y, size, [actual, predicted], weight, total) {
  const share = total ? weight / total : 0;
  const right = actual === predicted;
  // Mistakes are spread over a row, so a root keeps the small ones visible.
  const depth = right ? 0.12 + 0.88 * share : 0.9 * Math.sqrt(share);
  const gap = size > 24 ? 3 : 1;
  const box = { x, y, width: size - gap, height: size - gap, rx: gap + 1 };
  const middle = (size - gap) / 2;
  const words = size > 60 ? amount(weight) : compact(Math.round(weight));
  return svg(
    "g",
    { class: `cell ${right ? "accent" : "bad"}` },
    tip(`${actual} predicted as ${predicted}: ${whole(weight)} (${percent(share)})`),
    svg("rect", { ...box, class: "track" }),
    weight > 0 && svg("rect", { ...box, "fill-opacity": depth.toFixed(2) }),
    size >= 28 &&
      (weight > 0 || size > 60) &&
      caption(x + middle, y + middle, words, "middle", {
        class: `${depth > 0.68 ? "inverse" : "ink"} ${size < 38 ? "tiny" : ""}`,
      }),
  );
}

function confusionPanel(model, width, span) {
  const confusion = model.metrics[span]?.confusion;
  const labels = shownClasses(model).map(({ label }) => label);
  if (!confusion || !labels.length) return empty("No prediction has met its label yet.");
  const room = roomFor(labels, 96);
  const left = room + 28;
  const size = Math.min(110, Math.max(250 / labels.length, 32), (width - left - 8) / labels.length);
  const upright = room <= size + 2;
  const side = size * labels.length;
  const angle = width - left - side > room ? 40 : 90; // a slant needs space on the right
  const top = upright ? 38 : 34 + room * (angle === 90 ? 0.9 : 0.65);
  const small = size < 15 ? { class: "ink tiny" } : {};
  const rows = labels.map((actual, i) => {
    const row = own(confusion, actual) ?? {};
    const total = sum(Object.values(row));
    const [x, y] = [left + (i + 0.5) * size - 1, top + i * size];
    return [
      named(left - 7, y + size / 2 - 1, actual, room, "end", small),
      upright
        ? named(x, top - 10, actual, room, "middle", small)
        : named(x, top - 8, actual, room, "start", { ...small, ...slanted(x, top - 8, angle) }),
      labels.map((guess, j) =>
        confusionCell(left + j * size, y, size, [actual, guess], own(row, guess) ?? 0, total),
      ),
    ];
  });
  return [
    chart(
      left + side,
      top + side,
      "Confusion matrix: actual classes in rows, predicted classes in columns",
      caption(left + side / 2, 6, "predicted"),
      caption(0, 0, "actual", "middle", {
        transform: `translate(6 ${top + side / 2}) rotate(-90)`,
      }),
      rows,
    ),
    classNote(model),
  ];
}
