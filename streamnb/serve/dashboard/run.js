// The state of the run: the headline figures, the first steps, and the rejected records.

const REMEMBERED_POLLS = 60;
const RATE_POLLS = 3; // a rate is averaged over this many

// The server gives totals, so rates are worked out here, from one poll to the next.
const polls = [];

function remember(model) {
  const poll = {
    seconds: performance.now() / 1000,
    records: (model.counts.records ?? 0) + model.answered,
    lag: sum(Object.values(model.lag)),
  };
  if (poll.records < polls.at(-1)?.records) polls.length = 0; // it was restarted
  const earlier = polls.at(-RATE_POLLS) ?? polls[0];
  if (earlier) poll.rate = (poll.records - earlier.records) / (poll.seconds - earlier.seconds);
  polls.push(poll);
  if (polls.length > REMEMBERED_POLLS) polls.shift();
}

const tile = (id, title, figure, note, trend) =>
  html(
    "div",
    { class: "card tile", id },
    html("h3", {}, title),
    html("div", { class: "figure" }, html("b", {}, figure), trend && sparkline(trend)),
    html("small", {}, note),
  );

function lagTile({ lag, source_down: down }) {
  const lanes = Object.entries(lag).sort(([, a], [, b]) => b - a);
  if (down) return tile("lag", "Lag", "?", "a source is unreachable");
  if (!lanes.length) return tile("lag", "Lag", "–", "no topic is being read");
  const note = lanes[0][1]
    ? `unread; most on ${clipped(lanes[0][0], 40, Object.keys(lag))}`
    : `caught up on ${plural(lanes.length, "partition")}`;
  return tile(
    "lag",
    "Lag",
    amount(polls.at(-1).lag),
    note,
    polls.map((poll) => poll.lag),
  );
}

function tiles(model) {
  const { recent, overall } = model.metrics;
  const rates = polls.map((poll) => poll.rate).filter((rate) => rate !== undefined);
  const waiting = model.waiting.features + (model.waiting.held ?? 0);
  const unscored = "needs labelled records";
  return [
    tile(
      "learned",
      "Events learned",
      amount(model.model_version),
      waiting
        ? `${amount(waiting)} waiting for a label`
        : model.settings.isolate
          ? `by ${plural(model.keys.count, "key")}`
          : `in ${plural(model.labels.length, "class", "classes")}`,
    ),
    tile(
      "rate",
      "Throughput",
      rates.length ? compact(Math.round(rates.at(-1))) : "–",
      "records a second",
      rates,
    ),
    lagTile(model),
    tile(
      "right",
      "Accuracy",
      recent ? percent(recent.accuracy) : "–",
      overall ? `${recentWindow(model)}; ${percent(overall.accuracy)} over all` : unscored,
    ),
    tile(
      "loss",
      "Log loss",
      recent ? Math.abs(recent.log_loss).toFixed(3) : "–",
      overall ? `${recentWindow(model)}; ${Math.abs(overall.log_loss).toFixed(3)} over all` : unscored,
    ),
    tile(
      "rejected",
      "Rejected",
      amount((model.counts.rejected ?? 0) + model.refused),
      present([
        `${amount(model.counts.rejected ?? 0)} of ${plural(model.counts.records ?? 0, "record")} read`,
        model.refused && `${plural(model.refused, "request")} refused by /learn`,
      ]).join("; "),
    ),
  ];
}

function roleOf({ standby, read_only: readOnly }) {
  if (!standby) return readOnly ? "Scoring" : "Live";
  if (standby.role === "leader") return "Leader";
  return standby.leader ? `Follower of ${standby.leader}` : "Follower; none leads yet";
}

function about(model) {
  const { dependence, calibrate, head, half_life: halfLife } = model.parameters;
  const arcs = typeof dependence === "string" ? dependence : "known arcs";
  return present([
    model.model === "blend" ? "Blend" : "Naive Bayes",
    dependence && ({ tan: "TAN", aode: "AODE", _residual: "with corrections" }[arcs] ?? arcs),
    head && `with ${head}`,
    calibrate && "calibrated",
    halfLife && `half-life ${halfLife}`,
    model.settings.isolate ? "one for each key" : plural(model.feature_count, "feature"),
    model.read_only && !model.standby && "read-only scorer; its accuracy is the learner's",
    model.standby && `standby learner ${model.standby.name}`,
  ]).join(" · ");
}

function welcome(model, hasToken) {
  const heading = html("h2", {}, "Waiting for the first event");
  if (model.read_only)
    return [heading, html("p", {}, "The published model has learned nothing yet.")];
  const record = JSON.stringify({ colour: "red", weight: 150, [model.settings.label]: "apple" });
  const command = present([
    `curl ${new URL("learn", location.href)} -H 'Content-Type: application/json'`,
    hasToken && '-H "Authorization: Bearer $STREAMNB_TOKEN"',
    `-d '${record.replaceAll("'", "'\\''")}'`,
  ]);
  return [
    heading,
    html("p", {}, "This page fills in as labelled records arrive, from a source or like this:"),
    html("pre", {}, command.join(" \\\n  ")),
  ];
}

function rejectionsPanel({ rejections }) {
  if (!rejections.length) return empty("None since this process started.");
  const rows = rejections.map(({ source, reason }) =>
    html("tr", {}, html("td", {}, source), html("td", {}, reason)),
  );
  return html("table", {}, html("tbody", {}, rows.reverse()));
}
