// The backtest report: its tiles and tables, and where each panel goes.

const found = JSON.parse(byId("data").textContent);

const SHOWN_FEATURES = 12;
const or = (format) => (value) => (value === null ? "–" : format(value));
const [decimal, share] = [or((n) => n.toFixed(3)), or((n) => `${(100 * n).toFixed(2)}%`)];
const rate = or((n) => (n < 100 ? n.toFixed(1) : whole(n)));
const MEASURES = {
  average_precision: ["Average precision", decimal],
  roc_auc: ["ROC area", decimal],
  log_loss: ["Log loss", or((n) => n.toFixed(4))],
  accuracy: ["Accuracy", share],
};
const measured = Object.entries(MEASURES).filter(([name]) => found[name] !== null);

// Columns of [heading, a function of a row]. A column may be left out with a false value.
function figures(rows, ...columns) {
  const line = (tag, cell) => html("tr", {}, columns.filter(Boolean).map((c) => html(tag, {}, cell(c))));
  const body = rows.map((row) => line("td", ([, cell]) => cell(row)));
  const table = html("table", {}, line("th", ([heading]) => heading), body);
  return rows.length > 0 && html("div", { class: "figures" }, table);
}

const tile = (title, figure, note) =>
  html(
    "div",
    { class: "card tile" },
    html("h3", {}, title),
    html("p", { class: "figure" }, html("b", {}, figure)),
    html("small", {}, note),
  );

function tiles({ records, positives, positive, baseline, top, classes }) {
  const among =
    positive === null
      ? `in ${plural(classes.length, "class", "classes")}`
      : `${whole(positives)} with the label ${clipped(positive, 16)}`;
  return [
    tile("Records", whole(records), among),
    measured.map(([name, [title, format]]) =>
      tile(title, format(found[name]), `guessing: ${format(baseline[name])}`),
    ),
    top && tile(`Precision, top ${top.given}`, percent(top.precision), `recall: ${share(top.recall)}`),
  ];
}

function againstPanel(other) {
  const gap = (n) => `${n < 0 ? "−" : "+"}${Math.abs(n).toFixed(4)}`;
  const tones = { better: "good", worse: "bad" };
  const rows = Object.entries(other.differences).map(([name, row]) => ({ name, ...row }));
  const changes = Object.entries(other.changes).map(([flag, value]) => `${flag} ${value}`);
  return [
    html("h3", {}, html("b", {}, other.name), changes.length && `: ${changes.join("; ")}`),
    figures(
      rows,
      ["", ({ name }) => MEASURES[name][0]],
      ["Other", ({ name }) => other[name].toFixed(4)],
      ["This run minus other", ({ difference }) => gap(difference)],
      ["95% interval", ({ interval }) => interval?.map(gap).join(" to ") ?? "–"],
      ["This run is", ({ verdict }) => html("span", { class: tones[verdict] ? `${tones[verdict]} word` : "soft" }, verdict)],
    ),
    html("small", {}, `${plural(other.records, "record")}, resampled as ${whole(other.blocks)} whole ${other.resampled}.`),
  ];
}

function decisionsPanel({ decisions, first }) {
  const hidden = decisions.some(({ unknown }) => unknown);
  const least = (row) => `${percent(row.least_precision)} to `;
  const caught = (row) => `${whole(row.stake_caught)} (${or(percent)(row.stake_share)})`;
  return [
    figures(
      decisions,
      ["Decision", (row) => row.name],
      ["Records", (row) => whole(row.records)],
      first && ["A day", (row) => rate(row.per_day)],
      ["Precision", (row) => [row.unknown && row.precision && least(row), or(percent)(row.precision)]],
      ["Recall", (row) => or(percent)(row.recall)],
      decisions.some((row) => row.stake_caught !== null) && ["Stake caught", caught],
      hidden && ["Unknown", (row) => whole(row.unknown)],
    ),
    hidden && html("small", {}, "The lower precision takes each outcome that --no-outcome hides as negative."),
  ];
}

const thresholdsPanel = ({ thresholds, first }) =>
  figures(
    thresholds,
    ["Threshold", (row) => [String(row.threshold), row.note && html("small", {}, ` ${row.note}`)]],
    ["Flagged", (row) => whole(row.flagged)],
    ["Share", (row) => share(row.share)],
    first && ["A day", (row) => rate(row.per_day)],
    ["Precision", (row) => or(percent)(row.precision)],
    ["Recall", (row) => or(percent)(row.recall)],
  );

// Records a day, or without times in every 1,000.
const daily = Boolean(found.volumes[0]?.per_day);
const volumeOf = (row) => (daily ? row.per_day : 1000 * row.share);

function answerVolume() {
  const wanted = byId("wanted").valueAsNumber;
  if (!(wanted > 0)) return show(byId("answer"), "give a number above 0");
  const gap = (row) => Math.abs(volumeOf(row) - wanted);
  const row = found.volumes.reduce((best, other) => (gap(other) < gap(best) ? other : best));
  show(
    byId("answer"),
    html("b", {}, `--threshold ${row.threshold}`),
    ` flags ${rate(volumeOf(row))}, with precision ${or(percent)(row.precision)}`,
    ` and recall ${or(percent)(row.recall)}.`,
  );
}

function featuresPanel({ features }) {
  const rows = features.slice(0, SHOWN_FEATURES).map(({ name, points, alone }) => ({
    name,
    note: alone !== null && `${alone.toFixed(2)} alone`,
    value: points,
    text: signed(points),
  }));
  const note =
    "A bar is the mean log odds that the final model gives the true class for that feature. " +
    `"Alone" is the feature's own ROC area.`;
  return rows.length > 0 && [html("div", {}, bars(rows)), html("small", {}, note)];
}

function periodsPanel({ periods, period, positive }, width) {
  const name = found.average_precision === null ? "accuracy" : "average_precision";
  const table = figures(
    periods,
    ["From", (row) => periodName(row, period)],
    ["Records", (row) => whole(row.records)],
    positive !== null && ["Positives", (row) => whole(row.positives)],
    ...measured.map(([key, [title, format]]) => [title, (row) => format(row[key])]),
  );
  return [
    legend([
      { label: "Model", colour: "accent" },
      { label: "Guessing", colour: "soft" },
    ]),
    periodChart(found, name, MEASURES[name][0].toLowerCase(), width),
    html("details", {}, html("summary", {}, "As a table"), table),
  ];
}

function duration(seconds) {
  const units = [[86400, "days"], [3600, "hours"], [60, "min"]];
  const [size, unit] = units.find(([size]) => seconds >= size) ?? [1, "s"];
  return `${(seconds / size).toFixed(1)} ${unit}`;
}

const delaysTable = (delays) =>
  Object.values(delays).some(({ p99 }) => p99) &&
  figures(
    Object.entries(delays).slice(0, SHOWN_CLASSES),
    ["Label's delay", ([label]) => html("span", { title: label }, clipped(label, 16))],
    ["Labels", ([, row]) => whole(row.labels)],
    ["Median", ([, row]) => duration(row.median)],
    ["90% within", ([, row]) => duration(row.p90)],
    ["99% within", ([, row]) => duration(row.p99)],
  );

const classesPanel = ({ classes, positive, delays, about_labels }) => [
  figures(
    classes.slice(0, SHOWN_CLASSES),
    ["Class", ({ label }) => html("span", { title: label }, clipped(label, 16))],
    ["Records", (row) => whole(row.records)],
    ["Precision", (row) => share(row.precision)],
    ["Recall", (row) => share(row.recall)],
  ),
  classNote({ labels: classes }),
  delaysTable(delays),
  html("small", {}, about_labels, " "),
  positive === null &&
    html("small", {}, "Name a class with --positive for curves, calibration and thresholds."),
];

const settingsPanel = ({ settings, left_out }) => [
  html(
    "table",
    {},
    Object.entries(settings).map((pair) => html("tr", {}, pair.map((text) => html("td", {}, text)))),
  ),
  html("p", {}, html("small", {}, "Each record was scored before its label was used. ", left_out)),
];

const PANELS = {
  warnings: ({ warnings }) =>
    warnings.map((text) => html("p", {}, html("b", { class: "warn" }, "Warning. "), text)),
  tiles,
  against: ({ against }) => against.map(againstPanel),
  decisions: decisionsPanel,
  curve: curvePanel,
  calibration: calibrationPanel,
  thresholds: thresholdsPanel,
  features: featuresPanel,
  periods: periodsPanel,
  classes: classesPanel,
  settings: settingsPanel,
};

let drawnAt;
function draw() {
  if (drawnAt === innerWidth) return;
  drawnAt = innerWidth;
  for (const [id, panel] of Object.entries(PANELS)) {
    show(byId(id), " "); // an empty panel is hidden, and so has no width
    show(byId(id), panel(found, byId(id).clientWidth));
  }
}

const when = (time) => time.slice(0, 16).replace("T", " ");
const span = found.first && `, from ${when(found.first)} to ${when(found.last)} UTC`;
show(byId("about"), found.title, span);
if (found.volumes.length) {
  show(byId("unit"), daily ? "records a day:" : "records in 1,000:");
  byId("wanted").value = Number((volumeOf(found.volumes.at(-1)) / 100).toPrecision(1));
  byId("wanted").addEventListener("input", answerVolume);
  answerVolume();
}
draw();
addEventListener("resize", draw);
