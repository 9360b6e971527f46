// With --per: the largest and the worst keys, and what one of them has learned.

const KEY_FEATURES = 8;
const VIEW_NAMES = { shared: "like everyone", own_class_mix: "own class mix", own: "all its own" };

const shareOrDash = (share) => orDash(share, percent);

function keyTable(title, reports, chosen) {
  const cells = (tag, texts) => texts.map((text) => html(tag, {}, text));
  const rows = reports.map(({ key, events_learned: events, accuracy, recent_accuracy: recent }) => {
    const button = { type: "button", "data-key": key, "aria-pressed": key === chosen, title: key };
    const name = key.length > 40 ? `${key.slice(0, 39)}…` : key;
    const texts = [amount(events), shareOrDash(accuracy), shareOrDash(recent)];
    return html("tr", {}, cells("th", [html("button", button, name)]), cells("td", texts));
  });
  if (!rows.length) return empty(`${title}: no key has enough labels yet.`);
  const head = html("tr", {}, cells("th", [title, "Events", "Accuracy", "Last 100"]));
  return html("table", { class: "numbers" }, html("thead", {}, head), html("tbody", {}, rows));
}

const keysPanel = ({ largest: most, worst }, chosen) => [
  keyTable("Largest", most, chosen),
  keyTable("Worst", worst, chosen),
];

function keysNote({ count, field, isolated }) {
  return `${plural(count, "value")} of ${field}, ${isolated ? "isolated" : "with a shared model"}`;
}

// `facts` is the answer of /model?key=.
function keyPanel(facts) {
  if (!facts) return empty("Pick a key to see what it has learned.");
  if (facts.error) return empty(facts.error);
  const part = (title, pairs, text) =>
    html(
      "div",
      {},
      html("h3", {}, title),
      bars(pairs.map(([name, value]) => ({ name, value, text: text(value), colour: "accent" }))),
    );
  const most = (pairs) => pairs.sort(([, a], [, b]) => b - a).slice(0, KEY_FEATURES);
  const bits = Object.entries(facts.features).map(([name, { information }]) => [name, information]);
  const views = Object.entries(facts.views ?? {}).map(([name, w]) => [VIEW_NAMES[name], w]);
  const right = shareOrDash(facts.metrics.accuracy);
  return [
    html("p", {}, `${facts.key}: ${plural(facts.events_learned, "event")}, accuracy ${right}`),
    part("Its classes", most(Object.entries(facts.classes)), amount),
    part("Its features, in bits", most(bits), (n) => n.toFixed(3)),
    views.length && part("How it is scored", views, percent),
  ];
}
