// Polls /model, draws the panels, and listens to the user.

const POLL_MILLISECONDS = 1000;
const LEAST_CHART_HEIGHT = 290; // as in charts.css
const PHONE_WIDTH = 600; // as in dashboard.css
const TIMELINE_HEIGHT = 200;

let model = null;
let keyFacts = null; // of the key that the user has picked
let picked = null; // until the user picks a feature, the best one is shown
let pickedField = null;
let pickedClass = null;

// Rows change places, and the focus must go with its row.
function keepingFocus(work) {
  const focused = document.activeElement;
  const [[key, name] = []] = Object.entries(focused?.dataset ?? {});
  const list = key && focused.closest("div[id], section[id]");
  work();
  if (!list || (focused.isConnected && focused.dataset[key] === name)) return;
  const rows = [...list.querySelectorAll("button")];
  rows.find((row) => row.dataset[key] === name)?.focus({ preventScroll: true });
}

function draw() {
  if (model && !main.hidden) keepingFocus(drawPanels);
}

function drawPanels() {
  const chosen = own(model.features, picked) && picked !== null ? picked : ranked(model)[0]?.[0];
  const width = (id) => byId(id).clientWidth;
  show(byId("about"), about(model));
  optional("welcome", !model.model_version, () => welcome(model, TOKEN_KEY in sessionStorage));
  show(byId("health"), healthPanel(model));
  show(byId("tiles"), tiles(model));
  const label = pickedClass ?? classOfInterest(model);
  const labels = present([label, commonClasses(model)]);
  show(byId("class"), classOptions([...new Set(labels)].sort(naturally)));
  if (byId("class").value !== label) byId("class").value = label;
  byId("class").hidden = !labels.length;
  show(byId("quality"), classPanel(model, label));
  show(byId("timeline"), timelinePanel(model, width("timeline"), TIMELINE_HEIGHT));
  optional("decisions", model.decisions.length, () => decisionsPanel(model));
  optional("challengers", Object.keys(model.challengers).length, () => challengersPanel(model));
  byId("to-review").hidden = model.to_review === null;
  show(byId("to-review"), `Review ${plural(model.to_review, "record")}`);
  optional("labels", model.label_report && model.measured_share !== null, () => labelsPanel(model));
  const field = pickedField ?? watchedFields(model)[0]?.name;
  show(byId("fields"), fieldsPanel(model, field));
  show(byId("field"), fieldPanel(model, field, width("timeline")));
  show(byId("confusion"), confusionPanel(model, width("confusion"), byId("window").value));
  const room = innerWidth > PHONE_WIDTH ? byId("accuracy").clientHeight : 0;
  const height = Math.max(LEAST_CHART_HEIGHT, room);
  show(byId("accuracy"), accuracyPanel(model, width("accuracy"), height));
  show(byId("ranking"), rankingPanel(model, chosen));
  show(byId("feature"), featurePanel(model, chosen, width("accuracy"))); // the cards are as wide
  for (const id of ["ranking", "feature"]) byId(id).closest(".card").hidden = model.settings.isolate;
  optional("keys", model.keys, () => keysPanel(model.keys, keyFacts?.key));
  optional("keys-note", model.keys, () => keysNote(model.keys));
  optional("key", model.keys, () => keyPanel(keyFacts));
  optional("arcs", Object.keys(model.arcs).length, () => arcsPanel(model, width("arcs"), chosen));
  optional("members", model.members && !model.settings.isolate, () => membersPanel(model.members));
  byId("example").hidden = !model.examples.length;
  show(byId("example"), exampleOptions(model));
  optional("entity-fields", model.settings.entity.length, () => entityInputs(model));
  optional("alerts", model.alerts.latest.length, () => alertsPanel(model));
  show(byId("rejections"), rejectionsPanel(model));
}

function take(answer) {
  model = answer;
  remember(model);
  if (model.source_down) setStatus("A source is unreachable", "bad");
  else setStatus(roleOf(model), "good");
  draw();
  followKey();
  followHistory();
}

const refuse = (text) =>
  show(byId("explanation"), html("p", { class: "empty bad", role: "alert" }, text));

async function score() {
  const text = byId("record").value;
  let record;
  try {
    record = typedRecord(text);
  } catch (error) {
    return refuse(`That is not a JSON record: ${error.message}`);
  }
  const { status, answer } = await ask("explain?dry_run=true", text);
  if (status === 200) show(byId("explanation"), explanationPanel(model, answer, record));
  else refuse(answer.error);
}

async function fillIn(label) {
  const route = `example?${new URLSearchParams({ class: label })}`;
  const { status, answer } = await ask(route, undefined, keepingDigits);
  if (status !== 200) return refuse(answer.error);
  byId("record").value = JSON.stringify(answer, null, 2);
  score();
}

const followHistory = following((answer) => show(byId("history"), historiesPanel(answer)));
const followKey = following((answer) => {
  keyFacts = answer;
  draw();
});
const pickKey = (key) => followKey(`model?${new URLSearchParams({ key })}`);

function lookUp() {
  const inputs = [...byId("entity-fields").children].filter((input) => input.value);
  followHistory(`history?${new URLSearchParams(inputs.map((input) => [input.name, input.value]))}`);
}

byId("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  pickKey(byId("key-name").value);
});
byId("keys").addEventListener("click", ({ target }) => {
  if (target.dataset.key) pickKey(target.dataset.key);
});
byId("lookup").addEventListener("submit", (event) => {
  event.preventDefault();
  lookUp();
});
byId("trial").addEventListener("submit", (event) => {
  event.preventDefault();
  score();
});
byId("record").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) score();
});
byId("example").addEventListener("change", ({ target }) => {
  fillIn(target.value);
  target.value = "";
});
main.addEventListener("click", ({ target }) => {
  const choice = target.closest("[data-feature], [data-field]");
  if (!choice) return;
  picked = choice.dataset.feature ?? picked;
  pickedField = choice.dataset.field ?? pickedField;
  draw();
  if (choice.closest(".alerts")) byId("field").scrollIntoView({ block: "nearest" });
});
byId("class").addEventListener("change", ({ target }) => {
  pickedClass = target.value;
  draw();
});
byId("window").addEventListener("change", draw);
addEventListener("resize", draw);
keepPolling("model", POLL_MILLISECONDS, take);
