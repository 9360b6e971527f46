// The features: their ranking, and one feature's distribution in each class.

const TEXT_KINDS = ["multinomial", "bernoulli", "complement"];

const ranked = (model) =>
  Object.entries(model.features).sort(([, a], [, b]) => b.information - a.information);

function rankingPanel(model, chosen) {
  const rows = ranked(model).map(([name, { kind, information, advice }]) => ({
    name,
    note: advice ? "an id or free text" : kind,
    value: information,
    text: information.toFixed(3),
    button: { type: "button", "data-feature": name, "aria-pressed": name === chosen },
  }));
  if (!rows.length) return empty("No feature has been learned yet.");
  const note = `Not ranked: ${plural(model.features_omitted, "feature")} that came later.`;
  return [bars(rows), model.features_omitted && empty(note)];
}

function featureNote({ kind, cuts, values, distinct, overflows }) {
  if (kind === "gaussian") return "each class's normal curve";
  if (cuts) return "the share of each class in each bin";
  const past = overflows ? `; ${whole(overflows)} past the cap` : "";
  if (TEXT_KINDS.includes(kind)) {
    const of = kind === "bernoulli" ? "records" : "words";
    return `the ${values.length} most telling of ${plural(distinct, "word")}, as a share of each class's ${of}${past}`;
  }
  const some =
    values.length < distinct
      ? `the ${values.length} most common of ${whole(distinct)} values`
      : "each value";
  return `the share of each class with ${some}${past}`;
}

function featurePanel(model, name, width) {
  const feature = own(model.features, name);
  const classes = shownClasses(model).filter(({ index }) => feature?.weights[index] > 0);
  const heading = html(
    "h2",
    {},
    name ?? "Distributions",
    feature && html("small", {}, featureNote(feature)),
  );
  if (!classes.length || feature.counts?.length === 0) {
    return [heading, empty("A feature's distribution in each class will be drawn here.")];
  }
  if (feature.advice) return [heading, empty(`Not ranked: ${feature.advice}.`)];
  const few = classes.length <= OVERLAID_CLASSES;
  const counted = few && feature.values ? rowChart : columnChart;
  const draw = feature.kind === "gaussian" ? gaussianChart : counted;
  if (few) classes.forEach((entry, i) => entry.colour === "accent" && (entry.colour = `c${i}`));
  return [heading, few && legend(classes), draw(feature, classes, width), classNote(model)];
}
