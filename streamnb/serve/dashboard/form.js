// Scoring a typed record, and drawing why it got its class.

const SHOWN_PROBABILITIES = 4;
const SHOWN_REASONS = 10;

const exampleOptions = (model) => [
  html("option", { value: "" }, "A recent record of…"),
  classOptions(model.examples.toSorted(naturally)),
];

function typedRecord(text) {
  const record = JSON.parse(text, keepingDigits);
  if (Array.isArray(record) || typeof record !== "object" || !record) {
    throw new SyntaxError('expected one object, such as {"feature": "value"}');
  }
  return record;
}

function reasonRows(result, record, [forColour, againstColour]) {
  // JSON has no infinity, so null stands for a value that rules the rival out.
  const strength = ([, points]) => Math.abs(points ?? Number.MAX_VALUE);
  const reasons = Object.entries(result.features).sort((a, b) => strength(b) - strength(a));
  const rest = reasons.splice(SHOWN_REASONS);
  const rows = present([
    { name: "Prior", points: result.prior },
    reasons.map(([name, points]) => ({
      name: own(result.reasons, name) ?? name,
      points,
      note: written(own(record, name)),
    })),
    rest.length && {
      name: plural(rest.length, "other feature"),
      points: sum(rest.map(([, p]) => p)),
    },
  ]);
  const longest = largest(rows.map(({ points }) => Math.abs(points))) || 1;
  return rows.map((row) => ({
    ...row,
    value: row.points ?? 1.2 * longest,
    text: row.points === null ? "∞" : signed(row.points),
    colour: row.points < 0 ? againstColour : forColour,
  }));
}

function explanationPanel(model, result, record) {
  if (!result) return empty("That is a change without a row, so there is nothing to score.");
  if (result.prediction === null) return empty("The model has no class to predict yet.");
  const [winner, rival] = [result.prediction, result.versus];
  const colours =
    model.labels.length > COLOURS
      ? ["c0", "c1"]
      : [winner, rival].map((label) => colour(model, label));
  const likely = Object.entries(result.probabilities)
    .sort(([, a], [, b]) => b - a)
    .slice(0, SHOWN_PROBABILITIES)
    .map(([name, value]) => ({
      name,
      value,
      text: percent(value),
      colour: name === rival ? colours[1] : colour(model, name),
    }));
  const version = html("small", {}, `after ${plural(result.model_version, "event")}`);
  const { predicted, unknown, threshold, score } = result;
  const tint = predicted === rival ? colours[1] : colour(model, predicted);
  const mark = dot(predicted === winner ? colours[0] : tint);
  return [
    html("p", { class: "verdict" }, mark, html("span", {}, predicted), version),
    predicted !== winner &&
      html(
        "p",
        { id: "overruled" },
        `${winner} is more probable, but ${model.settings.positive} has ${percent(score)}, `,
        `and is predicted from ${percent(threshold)} on.`,
      ),
    model.decisions.length && html("p", { id: "decided" }, `Decision: ${result.decision ?? "none"}.`),
    unknown.length &&
      html("p", { id: "unknown", class: "warn" }, `The model does not know ${unknown.join(", ")}.`),
    html("div", { id: "probabilities" }, bars(likely, 1)),
    rival !== null && [
      html("h3", {}, "The evidence, in natural-log odds"),
      legend([
        { label: `for ${winner}`, colour: colours[0] },
        { label: `for ${rival}`, colour: colours[1] },
      ]),
      html("div", { id: "reasons" }, bars(reasonRows(result, record, colours))),
    ],
  ];
}
