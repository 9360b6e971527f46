// Scoring a typed record, and drawing why it got its class.

const SHOWN_PROBABILITIES = 4;
const SHOWN_REASONS = 10;
const EXAMPLE_FEATURES = 40;

// Of numbers that have occurred, the median once each is weighted by how well it fits the class.
function typicalNumber({ kind, means, deviations, counts, cuts, weights }, index, numbers) {
  const density = (n, c) => {
    const deviation = deviations[c] || 1e-9 * (Math.abs(means[c]) || 1);
    return (weights[c] * Math.exp(-(((n - means[c]) / deviation) ** 2) / 2)) / deviation;
  };
  const fits = numbers.map((n) => {
    const row =
      kind === "gaussian"
        ? weights.map((_, c) => density(n, c))
        : counts[cuts.filter((cut) => cut <= n).length];
    return row[index] / sum(row) || 0;
  });
  let rest = sum(fits) / 2;
  return rest > 0 ? numbers.find((_, i) => (rest -= fits[i]) <= 0) : undefined;
}

// The middle or the most common value in the class, or for text the words that it favours.
function typicalValue(feature, index, numbers) {
  const { kind, means, deviations, counts, cuts, values, totals } = feature;
  const occurring = !values && numbers ? typicalNumber(feature, index, numbers) : undefined;
  if (occurring !== undefined) return occurring;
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
    .filter(([, feature]) => feature.weights[index] > 0 && !feature.advice)
    .filter(([name]) => !model.settings.entity.length || own(model.fields, name)) // or history's
    .slice(0, EXAMPLE_FEATURES)
    .map(([name, feature]) => [name, typicalValue(feature, index, own(model.fields, name)?.quantiles)]);
  return JSON.stringify(Object.fromEntries(entries), null, 2);
}

const exampleOptions = (model) => [
  html("option", { value: "" }, "Fill in a typical…"),
  classOptions(labelsOf(shownClasses(model))),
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
  const { decision, unknown, threshold, score } = result;
  const decided = decision === rival ? colours[1] : colour(model, decision);
  const mark = dot(decision === winner ? colours[0] : decided);
  return [
    html("p", { class: "verdict" }, mark, html("span", {}, decision), version),
    decision !== winner &&
      html(
        "p",
        { id: "overruled" },
        `${winner} is more probable, but ${model.settings.positive} has ${percent(score)}, `,
        `and is predicted from ${percent(threshold)} on.`,
      ),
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
