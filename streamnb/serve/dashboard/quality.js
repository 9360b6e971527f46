// How good the predictions are: one class's figures, accuracy over time, and the confusion matrix.

// Each class's weight. Isolated keys share no model, so there the labels that were measured tell.
function classWeights({ settings, classes, metrics }) {
  if (!settings.isolate) return classes;
  const rows = Object.entries(metrics.overall?.confusion ?? {});
  const guessed = rows.flatMap(([, row]) => Object.keys(row)).map((label) => [label, 0]);
  return Object.fromEntries([...guessed, ...rows.map(([y, row]) => [y, sum(Object.values(row))])]);
}

const byWeight = (model) =>
  Object.entries(classWeights(model))
    .sort(([, a], [, b]) => b - a)
    .map(([label]) => label);
const commonClasses = (model) => byWeight(model).slice(0, SHOWN_CLASSES).sort(naturally);
const recentWindow = (model) => `latest ${whole(model.recent_window)} labels`;

// Until the user picks one: --positive, or else the rarest class.
const classOfInterest = (model) => model.settings.positive ?? byWeight(model).at(-1);

function classOptions(labels, most = 40) {
  return labels.map((label) => html("option", { value: label }, clipped(label, most, labels)));
}

function duration(seconds) {
  const units = { day: 86400, hour: 3600, minute: 60, second: 1 };
  const unit = Object.keys(units).find((name) => seconds >= 1.5 * units[name]) ?? "second";
  return plural(Math.round(seconds / units[unit]), unit);
}

function classPanel(model, label) {
  const { metrics, settings, counts } = model;
  const isPositive = label === settings.positive;
  const [share, decimal] = [percent, (n) => n.toFixed(3)];
  const row = (title, pick, write) => [
    title,
    ...[metrics.recent, metrics.overall].map((report) => orDash(report && pick(report), write)),
  ];
  const actual = (report) => sum(Object.values(own(report.confusion, label) ?? {})) / report.weight;
  const rows = [
    row("Precision", (report) => own(report.precision, label), share),
    row("Recall", (report) => own(report.recall, label), share),
    isPositive && row("PR area", (report) => report.pr_auc, decimal),
    isPositive && row("ROC area", (report) => report.roc_auc, decimal),
    row("Kappa, of all classes", (report) => report.kappa, decimal),
    row("Share of the labels", actual, share),
  ];
  const notes = present([
    isPositive && `${percent(model.flagged_share)} of about the latest 10,000 records were flagged.`,
    isPositive && model.threshold !== null && `The threshold is ${numeral(model.threshold)}.`,
    model.label_delay >= 1 && `The latest labels took ${duration(model.label_delay)} on average.`,
    !settings.positive && counts.scored && "--positive adds the PR and ROC areas.",
  ]);
  return [
    figures(["", `The ${recentWindow(model)}`, "All"], rows.filter(Boolean)),
    html("small", {}, notes.join(" ")),
  ];
}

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

function confusionCell(actual, predicted, weight, total) {
  const share = total ? weight / total : 0;
  const right = actual === predicted;
  // Mistakes are spread over a row, so a root keeps the small ones visible.
  const depth = weight ? `d${Math.ceil(4 * (right ? share : Math.sqrt(share)))}` : "none";
  const title = `${actual} predicted as ${predicted}: ${percent(share)}`;
  return html("td", { class: `cell ${right ? "right" : "wrong"} ${depth}`, title }, amount(weight));
}

function confusionPanel(model, width, span) {
  const confusion = model.metrics[span]?.confusion;
  const labels = commonClasses(model);
  if (!confusion || !labels.length) return empty("No prediction has met its label yet.");
  const most = Math.max(12, Math.floor(width / (labels.length + 1) / LETTER) - 2);
  const heading = (scope, label) => html("th", { scope, title: label }, clipped(label, most, labels));
  const rows = labels.map((actual) => {
    const row = own(confusion, actual) ?? {};
    const total = sum(Object.values(row));
    const cells = labels.map((guess) => confusionCell(actual, guess, own(row, guess) ?? 0, total));
    return html("tr", {}, heading("row", actual), cells);
  });
  const corner = html("th", {}, "predicted →\nactual ↓");
  const top = html("tr", {}, corner, labels.map((label) => heading("col", label)));
  return [html("table", {}, html("thead", {}, top), html("tbody", {}, rows)), classNote({ labels: byWeight(model) })];
}
