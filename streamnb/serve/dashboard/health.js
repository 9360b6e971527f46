// Is it healthy, and what has changed: the alerts, and each field against its usual self.

const LATEST_ON_TOP = 3;

function alertRow(model, alert, mood, word) {
  const drawn = alert.field !== null && own(model.fields, alert.field);
  return html(
    "li",
    {},
    html("b", { class: mood }, word),
    drawn
      ? html("button", { type: "button", "data-field": alert.field }, alert.message)
      : html("span", {}, alert.message),
    html("small", {}, present([when(alert.time), `at ${alert.source}`]).join(" ")),
  );
}

// Each alert that has ended, with the one that ended it. The latest comes first.
function episodes({ latest }) {
  const open = new Map();
  const ended = [];
  for (const alert of latest) {
    const key = `${alert.kind}:${alert.field}`;
    if (alert.state === "firing") open.set(key, alert);
    else if (open.has(key)) ended.unshift([open.get(key), alert]);
  }
  return ended;
}

function healthPanel(model) {
  const { firing } = model.alerts;
  const fields = Object.values(model.fields);
  const { refused, requests, reason } = model.latest_learns;
  const troubles = present([
    model.source_down && "A source is unreachable",
    refused && `/learn refused ${refused} of its latest ${plural(requests, "request")}`,
    firing.length && `${plural(firing.length, "alert is", "alerts are")} firing`,
  ]);
  const note = fields.some((field) => field.present)
    ? `watching ${plural(fields.length, "field")}`
    : "still learning what is usual";
  const rows = [
    refused ? html("li", {}, html("b", { class: "bad" }, "Refused"), html("span", {}, reason)) : [],
    firing.toReversed().map((alert) => alertRow(model, alert, "bad", "Firing")),
    episodes(model.alerts)
      .slice(0, Math.max(0, LATEST_ON_TOP - firing.length))
      .map(([alert, { time, source }]) => alertRow(model, { ...alert, time, source }, "soft", "Resolved")),
  ];
  const verdict = troubles.join("; ") || "Healthy: no alert is firing";
  return [
    html("h2", { class: troubles.length ? "bad" : "good" }, verdict, html("small", {}, note)),
    rows.flat().length && html("ul", { class: "alerts" }, rows),
  ];
}

function alertsPanel(model) {
  const rows = model.alerts.latest.map((alert) =>
    alertRow(model, alert, alert.state === "firing" ? "bad" : "good", alert.state),
  );
  return html("ul", { class: "alerts" }, rows.reverse());
}

// The share of records that would have to change for the field to be as usual.
function moved({ present, bins }) {
  const spread = sum(bins.map((bin) => Math.abs(bin.recent - bin.usual))) / 2;
  return Math.max(spread, present ? Math.abs(present.recent - present.usual) : 0);
}

// Those with an alert come first. The rest keep their places, so that the list holds still.
function watchedFields(model) {
  const alerted = new Set(model.alerts.firing.map((alert) => alert.field));
  return Object.entries(model.fields)
    .map(([name, field]) => ({ name, field, alerted: alerted.has(name) }))
    .sort((a, b) => b.alerted - a.alerted || naturally(a.name, b.name));
}

function fieldsPanel(model, chosen) {
  const rows = watchedFields(model).map(({ name, field, alerted }) => ({
    name,
    note: alerted && "alert",
    value: moved(field),
    text: percent(moved(field)),
    colour: alerted ? "bad" : "accent",
    button: { type: "button", "data-field": name, "aria-pressed": name === chosen },
  }));
  return rows.length ? bars(rows, 1) : empty("No record has come yet.");
}

function shiftChart(bins, width) {
  const names = bins.map((bin) => bin.name);
  const room = roomFor(names, width / 3);
  const step = Math.max(17, Math.min(34, 270 / bins.length));
  const top = largest(bins.flatMap((bin) => [bin.recent, bin.usual])) || 1;
  const x = scale(0, top, room + 10, width - 104);
  const rows = bins.map(({ name, recent, usual }, i) => {
    const y = (i + 0.5) * step;
    const bar = (share, height, look) =>
      svg("rect", { x: x(0), y: y - height / 2, width: x(share) - x(0), height, class: look });
    return svg(
      "g",
      { class: "bin" },
      named(room, y, name, room, "end", {}, names),
      bar(usual, step - 3, "usual"),
      bar(recent, (step - 3) / 2, "accent"),
      caption(width - 50, y, percent(recent), "end", { class: "ink" }),
      caption(width, y, percent(usual), "end"),
    );
  });
  return chart(width, step * bins.length, "Recent shares over the usual ones", rows);
}

function fieldPanel(model, name, width) {
  const field = own(model.fields, name);
  const presence =
    field?.present &&
    `in ${percent(field.present.recent)} of the last few hundred records, usually ${percent(field.present.usual)}`;
  const heading = html("h2", {}, name ?? "Recent and usual", html("small", {}, presence));
  const lack = field?.present ? "No values are watched here." : "It is too early to tell.";
  if (!field?.bins.length) return [heading, empty(lack)];
  const key = [
    { label: "The last few hundred records", colour: "accent" },
    { label: "Usual", colour: "usual" },
  ];
  return [heading, legend(key), shiftChart(field.bins, width)];
}
