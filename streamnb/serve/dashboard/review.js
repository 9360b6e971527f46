// The review page: an analyst goes down the flagged records, and marks each with one key.

const POLL_MILLISECONDS = 2000;

let listing = null; // the answer of /flagged
let chosen = null; // only the user changes it, so that a key never marks a record that slid in
let changedAt = 0; // a listing that was asked for before a mark is out of date
let actions = Promise.resolve(); // keys take effect in the order that they were pressed
const marked = []; // in this tab, the latest last

const same = (a, b) => a.id === b?.id && a.key === b.key;
const placeOf = (record) => listing.records.findIndex((each) => same(each, record));
const nameOf = ({ id, key }) => (key === null ? id : `${id} (${key})`);
const money = new Intl.NumberFormat("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const lossOf = ({ loss }) => (listing.stake ? money.format(written(loss)) : percent(loss));

function listRow(record, place) {
  return html(
    "div",
    { role: "option", id: `row${place}`, "aria-selected": same(record, chosen) },
    html("span", {}, nameOf(record)),
    html("small", {}, record.decision),
    html("b", {}, lossOf(record)),
  );
}

// The evidence is stored for the most probable class. Here it is always for the positive one.
function reasonsPanel({ explanation: why, fields }) {
  const sign = why.versus === listing.positive ? -1 : 1;
  const [first, second] = sign < 0 ? [why.versus, why.prediction] : [why.prediction, why.versus];
  const longest = largest(Object.values(why.features).map(Math.abs)) || 1;
  const rows = Object.entries(why.features).map(([name, points]) => {
    const value = sign * (points ?? 1.2 * longest); // null stands for infinity
    return {
      name: own(why.reasons, name) ?? name,
      note: written(own(fields, name)),
      value,
      text: points === null ? "∞" : signed(value),
      colour: value < 0 ? "accent" : "bad",
    };
  });
  const heading = `Reasons, in log odds for ${first} against ${second}`;
  return second !== null && html("div", { id: "reasons" }, html("h3", {}, heading), bars(rows));
}

function recordPanel(record) {
  const rows = Object.entries({ ...record.entities, ...record.fields }).map(([name, value]) =>
    html("tr", {}, html("td", {}, name), html("td", {}, written(value))),
  );
  const facts = present([
    `Score ${percent(record.score)}`,
    listing.stake && `expected loss ${lossOf(record)}`,
    when(record.time),
  ]);
  return [
    html("h2", {}, nameOf(record), html("small", {}, record.decision)),
    html("p", {}, facts.join(" · ")),
    html(
      "div",
      { class: "side-by-side" },
      html("div", { id: "values" }, html("h3", {}, "Fields"), html("table", {}, html("tbody", {}, rows))),
      reasonsPanel(record),
    ),
  ];
}

function draw() {
  const { records, positive, other, stake } = listing;
  show(byId("count"), `${whole(records.length)}, by ${stake ? "expected loss" : "score"}`);
  show(byId("list"), records.map(listRow));
  byId("list").setAttribute("aria-activedescendant", chosen ? `row${placeOf(chosen)}` : "");
  const none = records.length ? "Choose a record." : "No flagged record is waiting for its label.";
  show(byId("record"), chosen ? recordPanel(chosen) : empty(none));
  show(byId("yes"), html("kbd", {}, "Y"), html("span", {}, " Mark "), positive);
  show(byId("no"), html("kbd", {}, "N"), html("span", {}, " Mark "), other ?? "otherwise");
  const usable = { yes: chosen, no: chosen && other !== null, undo: marked.length };
  for (const [id, on] of Object.entries(usable)) byId(id).setAttribute("aria-disabled", !on);
}

// A field of --per alone names no entity, so a refusal just leaves the history out.
const followHistory = following((answer, status) => {
  const panels = status === 200 && chosen ? answer.map(historyPanel) : [];
  show(byId("history"), panels.map((panel) => html("div", {}, panel)));
});

function choose(record) {
  chosen = record ?? null;
  draw();
  show(byId("history"));
  if (chosen && listing.keeps_history) followHistory(`history?${new URLSearchParams(chosen.entities)}`);
  const [list, row] = [byId("list"), byId(`row${placeOf(chosen)}`)];
  if (!row) return;
  const lowest = row.offsetTop + row.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(row.offsetTop, Math.max(list.scrollTop, lowest));
}

function take(answer, asked) {
  if (asked < changedAt) return;
  const [first, wasEmpty] = [!listing, !listing?.records.length];
  listing = answer;
  setStatus("Live", "good");
  if (first) byId("list").focus({ preventScroll: true });
  if (wasEmpty) return choose(listing.records[0]);
  if (chosen && placeOf(chosen) < 0) {
    tell("The record that was shown has left the list.", "warn"); // labelled, or erased
    return choose(null);
  }
  draw();
  followHistory();
}

function tell(text, mood) {
  show(byId("outcome"), text);
  byId("outcome").className = mood;
}

async function post(route, { id, key }, more) {
  const { status, answer } = await ask(route, JSON.stringify({ id, key, ...more }));
  if (status === 200) changedAt = performance.now();
  else tell(answer.error, "bad");
  return status;
}

async function mark(label) {
  const [record, place] = [chosen, placeOf(chosen)];
  if (!record || label === null || (await post("mark", record, { label })) !== 200) return;
  marked.push(record);
  listing.records = listing.records.filter((each) => !same(each, record));
  tell(`Marked ${nameOf(record)} as ${label}.`, "good");
  choose(listing.records[place] ?? listing.records.at(-1));
}

async function undo() {
  const record = marked.at(-1);
  if (!record) return tell("This tab has no mark to undo.", "soft");
  const status = await post("undo", record);
  if (status === 200 || status === 422) marked.pop(); // otherwise it can be tried again
  if (status !== 200) return draw();
  const others = listing.records.filter((each) => !same(each, record));
  listing.records = [...others, record].sort((a, b) => written(b.loss) - written(a.loss));
  tell(`Took back the mark on ${nameOf(record)}.`, "good");
  choose(record);
}

function step(by) {
  const last = listing.records.length - 1;
  choose(listing.records[Math.max(0, Math.min(last, placeOf(chosen) + by))]);
}

const act = (action) => (actions = actions.then(action).catch(reportError));
const MARKS = { y: () => mark(listing.positive), n: () => mark(listing.other), u: undo };
const STEPS = { j: 1, k: -1, arrowdown: 1, arrowup: -1 };

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (main.hidden || event.ctrlKey || event.metaKey || event.altKey) return;
  if (!(own(STEPS, key) ?? own(MARKS, key))) return;
  event.preventDefault();
  if (own(STEPS, key)) act(() => step(STEPS[key]));
  else if (!event.repeat) act(MARKS[key]); // a key that is held down marks one record
});
for (const [id, key] of Object.entries({ yes: "y", no: "n", undo: "u" })) {
  byId(id).addEventListener("click", () => act(MARKS[key]));
}
byId("list").addEventListener("click", ({ target }) => {
  const record = listing.records[target.closest("[role=option]")?.id.slice("row".length)];
  if (record) act(() => choose(record));
});
keepPolling("flagged?limit=500", POLL_MILLISECONDS, take, keepingDigits);
