// Polls /model, draws the panels, and listens to the user.

const POLL_MILLISECONDS = 1000;
const STALE_MILLISECONDS = 2500; // without an answer, the page says that it is old
const PATIENCE_MILLISECONDS = 20_000;
const LEAST_CHART_HEIGHT = 290; // as in charts.css
const TIMELINE_HEIGHT = 200;
const TOKEN_KEY = "streamnb.token";

const main = document.querySelector("main");
let model = null;
let keyFacts = null; // of the key that the user has picked
let picked = null; // until the user picks a feature, the best one is shown
let pickedField = null;
let pickedClass = null;

// Routes are relative, so that the page also works under a proxy's prefix.
async function ask(route, body) {
  const token = sessionStorage.getItem(TOKEN_KEY);
  const response = await fetch(route, {
    method: body === undefined ? "GET" : "POST",
    headers: {
      "Content-Type": "application/json",
      ...(token && { Authorization: `Bearer ${token}` }),
    },
    body,
    cache: "no-store",
    signal: AbortSignal.timeout(PATIENCE_MILLISECONDS),
  });
  return { status: response.status, answer: await response.json() };
}

function setStatus(text, mood) {
  show(byId("status"), text);
  byId("status").className = mood;
}

// Draws a panel whose card is there only for some models.
function optional(id, wanted, panel) {
  byId(id).closest(".card").hidden = !wanted;
  if (wanted) show(byId(id), panel());
}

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
  const labels = present([label, labelsOf(shownClasses(model))]);
  show(byId("class"), classOptions([...new Set(labels)].sort(naturally)));
  if (byId("class").value !== label) byId("class").value = label;
  byId("class").hidden = !labels.length;
  show(byId("quality"), classPanel(model, label));
  show(byId("timeline"), timelinePanel(model, width("timeline"), TIMELINE_HEIGHT));
  const field = pickedField ?? watchedFields(model)[0]?.name;
  show(byId("fields"), fieldsPanel(model, field));
  show(byId("field"), fieldPanel(model, field, width("timeline")));
  show(byId("confusion"), confusionPanel(model, width("confusion"), byId("window").value));
  const height = Math.max(LEAST_CHART_HEIGHT, byId("accuracy").clientHeight);
  show(byId("accuracy"), accuracyPanel(model, width("accuracy"), height));
  show(byId("ranking"), rankingPanel(model, chosen));
  show(byId("feature"), featurePanel(model, chosen, width("accuracy"))); // the cards are as wide
  for (const id of ["ranking", "feature"]) byId(id).closest(".card").hidden = model.settings.isolate;
  optional("keys", model.keys, () => keysPanel(model.keys, keyFacts?.key));
  optional("keys-note", model.keys, () => keysNote(model.keys));
  optional("key", model.keys, () => keyPanel(keyFacts));
  optional("arcs", Object.keys(model.arcs).length, () => arcsPanel(model, width("arcs"), chosen));
  optional("members", model.members && !model.settings.isolate, () => membersPanel(model.members));
  byId("example").hidden = !model.labels.length;
  show(byId("example"), exampleOptions(model));
  optional("entity-fields", model.settings.entity.length, () => entityInputs(model));
  optional("alerts", model.alerts.latest.length, () => alertsPanel(model));
  show(byId("rejections"), rejectionsPanel(model));
}

function askForToken() {
  show(byId("login-error"), TOKEN_KEY in sessionStorage && "That token was refused.");
  sessionStorage.removeItem(TOKEN_KEY);
  setStatus("Locked", "warn");
  main.hidden = byId("waiting").hidden = true;
  byId("login").hidden = false;
  byId("token").focus();
}

function markStale() {
  main.classList.add("stale");
  setStatus("Stale: the server is not answering", "warn");
}

async function poll() {
  const overdue = setTimeout(markStale, STALE_MILLISECONDS);
  const { status, answer } = await ask("model").catch(() => ({}));
  clearTimeout(overdue);
  if (status === 401) return askForToken(); // which polls again when it has one
  setTimeout(whenVisible, POLL_MILLISECONDS);
  main.classList.toggle("stale", status !== 200);
  if (status !== 200) {
    const reason = answer?.error
      ? `Not ready: ${answer.error}`
      : "No answer from the server; trying again";
    setStatus(reason, status === 503 ? "warn" : "bad");
    return optional("waiting", !model, () => [
      html("h2", {}, reason),
      html("p", {}, "This page fills in by itself."),
    ]);
  }
  model = answer;
  remember(model);
  if (model.source_down) setStatus("A source is unreachable", "bad");
  else setStatus(model.read_only ? "Scoring" : "Live", "good");
  byId("waiting").hidden = true;
  main.hidden = false;
  draw();
}

// A tab in the background costs the server nothing.
function whenVisible() {
  if (document.hidden) document.addEventListener("visibilitychange", whenVisible, { once: true });
  else poll();
}

async function score() {
  const refuse = (text) =>
    show(byId("explanation"), html("p", { class: "empty bad", role: "alert" }, text));
  try {
    const [record, body] = typedRecord(byId("record").value, model.settings.id);
    const { status, answer } = await ask("explain", body);
    if (status === 200) show(byId("explanation"), explanationPanel(model, answer, record));
    else refuse(answer.error);
  } catch (error) {
    refuse(
      error instanceof SyntaxError
        ? `That is not a JSON record: ${error.message}`
        : "No answer from the server.",
    );
  }
}

async function lookUp() {
  const inputs = [...byId("entity-fields").children].filter((input) => input.value);
  const query = new URLSearchParams(inputs.map((input) => [input.name, input.value]));
  const { status, answer } = await ask(`history?${query}`).catch(() => ({}));
  const refusal = html("p", { class: "bad" }, answer?.error ?? "No answer from the server.");
  show(byId("history"), status === 200 ? answer.map(historyPanel) : refusal);
}

async function pickKey(key) {
  const { answer } = await ask(`model?${new URLSearchParams({ key })}`).catch(() => ({}));
  keyFacts = answer ?? { error: "No answer from the server." };
  draw();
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
byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  // A header carries bytes, and the server compares those of UTF-8.
  const bytes = new TextEncoder().encode(byId("token").value.trim());
  sessionStorage.setItem(TOKEN_KEY, String.fromCharCode(...bytes));
  byId("login").reset();
  byId("login").hidden = true;
  poll();
});
byId("trial").addEventListener("submit", (event) => {
  event.preventDefault();
  score();
});
byId("record").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) score();
});
byId("example").addEventListener("change", ({ target }) => {
  byId("record").value = typicalRecord(model, target.value);
  target.value = "";
  score();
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
poll();
