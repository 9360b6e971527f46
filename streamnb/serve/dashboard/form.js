// Scoring a typed record, and drawing why it got its class.

const SHOWN_PROBABILITIES = 4;
const SHOWN_REASONS = 10;
const EXAMPLE_FEATURES = 40;

// The mean or the most common value in the class, or for text the words that it favours.
function typicalValue({ kind, means, deviations, counts, cuts, values, totals }, index) {
  if (kind === "gaussian")
    return Number(numeral(means[index], deviations[index] / 10 || undefined));
  const column = counts.map((row) => row[index]);
  if (TEXT_KINDS.includes(kind)) {
    const favoured = (_, j) => column[j] / totals[index] >= sum(counts[j]) / sum(totals);
    return values.filter(favoured).slice(0, 5).join(" ");
  }
  const most = column.indexOf(largest(column));
  if (values) return values[most];
  if (!cuts.length) return undefined;
  const margin = (cuts.at(-1) - cuts[0]) / cuts.length / 4 || 1;
  if (most === 0 && cuts[0] > 0 && cuts[0] < 2 * margin) return 0; // such a feature starts there
  const [low, high] = [cuts[most - 1] ?? cuts[0] - margin, cuts[most] ?? cuts.at(-1) + margin];
  return Number(numeral((low + high) / 2, (high - low) / 2));
}

function typicalRecord(model, label) {
  const index = model.labels.indexOf(label);
  const entries = ranked(model)
    .filter(([, feature]) => feature.weights[index] > 0)
    .slice(0, EXAMPLE_FEATURES)
    .map(([name, feature]) => [name, typicalValue(feature, index)]);
  return JSON.stringify(Object.fromEntries(entries), null, 2);
}

const exampleOptions = (model) => [
  html("option", { value: "" }, "Fill in a typical…"),
  shownClasses(model).map(({ label }) => html("option", { value: label }, clipped(label, 40))),
];

// Gives the record and the text to post, or throws. An id is left out, or it would await a label.
function typedRecord(text, idField) {
  const record = JSON.parse(text);
  if (Array.isArray(record) || typeof record !== "object" || !record) {
    throw new SyntaxError('expected one object, such as {"feature": "value"}');
  }
  if (idField === null || !Object.hasOwn(record, idField)) return [record, text];
  delete record[idField];
  return [record, JSON.stringify(record)];
}

function reasonRows(result, record, [forColour, againstColour]) {
  // JSON has no infinity, so null stands for a value that rules the rival out.
  const strength = ([, points]) => Math.abs(points ?? Number.MAX_VALUE);
  const reasons = Object.entries(result.features).sort((a, b) => strength(b) - strength(a));
  const rest = reasons.splice(SHOWN_REASONS);
  const written = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const rows = present([
    { name: "Prior", points: result.prior },
    reasons.map(([name, points]) => ({ name, points, note: written(own(record, name)) })),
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
  if (result.prediction === null) return empty("There is no class to predict yet.");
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
  return [
    html("p", { class: "verdict" }, dot(colours[0]), html("span", {}, winner), version),
    html("div", { id: "probabilities" }, bars(likely, 1)),
    rival !== null && [
      html("h3", {}, "The evidence, in natural-log odds"),
      legend([
        { label: `for ${winner}`, colour: colours[0] },
        { label: `for ${rival}, the runner-up`, colour: colours[1] },
      ]),
      html("div", { id: "reasons" }, bars(reasonRows(result, record, colours))),
    ],
  ];
}
