// Quality period by period, with the alerts laid over it.

const TIMELINE_POINTS = 40;
const ratio = (part, total) => (total ? part / total : null);

// Neighbours are summed, so that a rare class has enough records in each point.
function pooled(periods, positive) {
  const positives = sum(periods.map((period) => period.positives));
  const most = positive ? Math.min(TIMELINE_POINTS, Math.max(8, positives / 20)) : TIMELINE_POINTS;
  const size = Math.ceil(periods.length / most);
  const points = [];
  for (let end = periods.length; end > 0; end -= size) {
    const group = periods.slice(Math.max(0, end - size), end);
    const total = (name) => sum(group.map((period) => period[name]));
    points.unshift({
      records: group.at(-1).records,
      Accuracy: ratio(total("right"), total("labelled")),
      Precision: ratio(total("found"), total("predicted")),
      Recall: ratio(total("found"), total("positives")),
      Flagged: ratio(total("flagged"), total("scored")),
    });
  }
  return points;
}

function timeAxis(periods, x, y, count) {
  const span = periods.at(-1).time - periods[0].time;
  const [from, to] = span > 10 * 86400 ? [0, 10] : span > 86400 ? [5, 16] : [11, 19];
  const places = Array.from({ length: count }, (_, i) => (i + 0.5) / count);
  const chosen = new Set(places.map((place) => periods[Math.floor(place * periods.length)]));
  return [...chosen].map(({ records, time }) => {
    const date = time === null ? null : new Date(1000 * time).toJSON();
    return [
      caption(x(records), y, amount(records)),
      date && caption(x(records), y + 14, date.slice(from, to).replace("T", " ")),
    ];
  });
}

function timelinePanel(model, width, height) {
  const { timeline: periods, alerts, settings } = model;
  if (periods.length < 2) return empty("The timeline starts after 100 records.");
  const points = pooled(periods, settings.positive);
  const names = settings.positive ? ["Precision", "Recall", "Flagged"] : ["Accuracy"];
  const series = names
    .map((name, i) => ({ name, colour: `c${i}`, known: points.filter((p) => p[name] !== null) }))
    .filter(({ known }) => known.length);
  const first = periods[0].records;
  const last = Math.max(periods.at(-1).records, alerts.latest.at(-1)?.records ?? 0);
  const [left, right, top, bottom] = [38, width - 8, 8, height - 36];
  const [x, y] = [scale(first, last, left, right), scale(0, 1, bottom, top)];
  const spells = [...episodes(alerts), ...alerts.firing.map((alert) => [alert, { records: last }])];
  const bands = spells
    .filter(([, end]) => end.records >= first)
    .map(([alert, end]) => {
      const from = x(Math.max(first, alert.records));
      const box = { x: from, y: top, width: Math.max(2, x(end.records) - from), height: bottom - top };
      return svg("rect", { ...box, class: "spell bad" }, tip(alert.message));
    });
  const lines = series.map(({ name, colour, known }) => {
    const places = known.map((point) => [x(point.records), y(point[name])]);
    const [cx, cy] = places.at(-1);
    return svg(
      "g",
      { class: colour },
      svg("path", { class: "line", d: path(places) }),
      svg("circle", { cx, cy, r: 3 }),
    );
  });
  const span = points.at(-1).records - (points.at(-2)?.records ?? 0);
  const key = series.map(({ name, colour, known }) => ({
    label: `${name} ${percent(known.at(-1)[name])}`,
    colour,
  }));
  return [
    legend([...key, ...(bands.length ? [{ label: "Alert", colour: "bad" }] : [])]),
    chart(
      width,
      height,
      `${names.join(", ")} and alerts, by records read and their time`,
      ticks(0, 100, 5).map(([at, text]) => [
        rule(left, y(at / 100), right, y(at / 100)),
        caption(left - 6, y(at / 100), `${text}%`, "end"),
      ]),
      timeAxis(periods, x, bottom + 13, Math.max(2, Math.floor(width / 130))),
      bands,
      lines,
    ),
    html("small", {}, `Each point covers about ${amount(span)} records, and the legend gives the last.`),
  ];
}
