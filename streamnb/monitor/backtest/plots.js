// The charts of the backtest report.

const QUARTERS = [0, 0.25, 0.5, 0.75, 1];
const quarter = (share) => `${100 * share}%`;

// A frame whose vertical axis runs from 0 to 100%. `marks` gets the two scales.
function shareChart(width, height, title, [across, up], stops, marks) {
  const [left, right, top, bottom] = [56, width - 18, 8, height - 40];
  const [x, y] = [scale(0, 1, left, right), scale(0, 1, bottom, top)];
  const middle = (top + bottom) / 2;
  return chart(
    width,
    height,
    title,
    QUARTERS.map((at) => [
      rule(left, y(at), right, y(at)),
      caption(left - 8, y(at), quarter(at), "end"),
    ]),
    stops.map(([at, text]) => [rule(x(at), top, x(at), bottom), caption(x(at), bottom + 13, text)]),
    caption((left + right) / 2, bottom + 31, across),
    caption(6, middle, up, "middle", slanted(6, middle, 90)),
    marks(x, y),
  );
}

const squareChart = (width, title, axes, marks) =>
  shareChart(width, 300, title, axes, QUARTERS.map((at) => [at, quarter(at)]), marks);
const reference = (points) => svg("path", { class: "line dashed soft", d: path(points) });
const point = (cx, cy, r, text, attributes = { class: "accent" }) =>
  svg("circle", { cx, cy, r, ...attributes }, tip(text));

function curvePanel({ precision_recall: points, thresholds, baseline }, width) {
  if (!points.length) return null;
  const guess = baseline.average_precision;
  // A step for each point, as average precision counts it.
  const steps = points.flatMap(({ recall, precision }, i) => [
    [points[i - 1]?.recall ?? 0, precision],
    [recall, precision],
  ]);
  return [
    legend([
      { label: "Model, with the table's thresholds", colour: "accent" },
      { label: `Guessing ${percent(guess)}`, colour: "soft" },
    ]),
    squareChart(width, "The precision-recall curve", ["recall", "precision"], (x, y) => [
      curve(steps.map(([a, b]) => [x(a), y(b)]), y(0), { class: "accent" }),
      reference([0, 1].map((at) => [x(at), y(guess)])),
      thresholds.filter(({ flagged }) => flagged).map(({ threshold, recall, precision }) => {
        const text = `${threshold}: precision ${percent(precision)}, recall ${percent(recall)}`;
        return point(x(recall), y(precision), 3.5, text);
      }),
    ]),
  ];
}

function calibrationPanel({ calibration: bins }, width) {
  if (!bins.length) return null;
  const axes = ["mean score", "share that was positive"];
  return [
    legend([
      { label: "Model; larger dots have more records", colour: "accent" },
      { label: "Perfect", colour: "soft" },
    ]),
    squareChart(width, "Calibration", axes, (x, y) => [
      reference([0, 1].map((at) => [x(at), y(at)])),
      svg("path", { class: "line thin accent", d: path(bins.map((b) => [x(b.score), y(b.share)])) }),
      bins.map(({ score, share, records }) => {
        const text = `${plural(records, "record")}: scored ${percent(score)}, positive ${percent(share)}`;
        return point(x(score), y(share), 2 + 1.2 * Math.log10(records), text);
      }),
    ]),
  ];
}

const periodName = ({ start }, period) =>
  period === "tenth"
    ? whole(start)
    : start.slice(0, period === "hour" ? 16 : 10).replace("T", " ");

function periodChart({ periods, period }, measure, title, width) {
  const moments = periods.map(({ start }, i) => (period === "tenth" ? i : Date.parse(start)));
  const at = periods.length > 1 ? scale(moments[0], moments.at(-1), 0.04, 0.96) : () => 0.5;
  const rows = periods.map((row, i) => ({ ...row, at: at(moments[i]) }));
  const stops = [];
  for (const row of rows) {
    const clear = !stops.length || (row.at - stops.at(-1)[0]) * (width - 74) > 105;
    if (clear && (1 - row.at) * (width - 74) > 20) stops.push([row.at, periodName(row, period)]);
  }
  const measured = rows.filter((row) => row[measure] !== null);
  const across = period === "tenth" ? "first record of each tenth" : `start of each ${period} (UTC)`;
  return shareChart(width, 230, `${title} by period`, [across, title], stops, (x, y) => [
    measured.length > 1 && [
      reference(measured.map((row) => [x(row.at), y(row.baseline[measure])])),
      svg("path", { class: "line accent", d: path(measured.map((r) => [x(r.at), y(r[measure])])) }),
    ],
    measured.map((row) =>
      point(x(row.at), y(row[measure]), 3, `${periodName(row, period)}: ${percent(row[measure])}`),
    ),
  ]);
}
