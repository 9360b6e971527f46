// One entity's history.

const entityFields = ({ settings: { entity, isolate, per } }) => [
  ...new Set(present([isolate && per, entity.map((name) => name.split("+"))])),
];

const entityInputs = (model) =>
  entityFields(model).map((name) =>
    html("input", { name, placeholder: name, "aria-label": `The value of ${name}` }),
  );

// `answer` is that of /history.
const historiesPanel = (answer) =>
  answer.error ? html("p", { class: "bad" }, answer.error) : answer.map(historyPanel);

function historyPanel({ entity, values, last_seen: seen, run, memories }) {
  const heading = html("h3", { class: "subject" }, `${entity} ${values.join("+")}`);
  if (!memories.length) return [heading, html("p", {}, "It has no history.")];
  const row = (title, pick) => [
    title,
    ...memories.map(pick).map((n) => (n === null ? "–" : numeral(Number(n.toFixed(3)), 0.1))),
  ];
  const rows = [
    row("Records, faded", (memory) => memory.records),
    row("Labels, faded", (memory) => memory.labels),
    ...Object.keys(memories[0].classes).map((y) => row(`Labelled ${y}`, (m) => m.classes[y])),
    ...Object.keys(memories[0].means).map((name) => row(`Mean ${name}`, (m) => m.means[name])),
  ];
  const facts = present([
    seen && `Last seen ${when(seen)}.`,
    run && `Its last ${run.length > 1 ? plural(run.length, "label") : "label"}: ${run.label ?? "alike"}, since ${when(run.began)}.`,
  ]);
  const headings = ["Half-life", ...memories.map((memory) => memory.half_life)];
  return [heading, html("p", {}, facts.join(" ")), figures(headings, rows)];
}
