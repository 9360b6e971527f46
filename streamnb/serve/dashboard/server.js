// What both pages do with the server: ask it, log in, and poll it.

const STALE_MILLISECONDS = 2500; // without an answer, the page says that it is old
const PATIENCE_MILLISECONDS = 20_000;
const TOKEN_KEY = "streamnb.token";

const main = document.querySelector("main");
const when = (time) => time?.replace("T", " ").replace(/(\.\d+)?Z$/, " UTC") ?? "";

main.before(
  html(
    "form",
    { id: "login", class: "card notice", hidden: "" },
    html("h2", {}, "This server needs its bearer token"),
    html("p", {}, "It is the value of STREAMNB_TOKEN. This tab keeps it until you close the tab."),
    html(
      "div",
      { class: "controls" },
      html("input", { id: "token", type: "password", "aria-label": "Bearer token", autocomplete: "off", required: "" }),
      html("button", { class: "primary" }, "Open"),
    ),
    html("p", { id: "login-error", class: "bad", role: "alert" }),
  ),
  html("section", { id: "waiting", class: "card notice", hidden: "" }),
);

// Routes are relative, so that the page also works under a proxy's prefix.
async function ask(route, body, reviver) {
  const token = sessionStorage.getItem(TOKEN_KEY);
  try {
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
    return { status: response.status, answer: JSON.parse(await response.text(), reviver) };
  } catch {
    return { status: 0, answer: { error: "No answer from the server." } };
  }
}

// For records: an account number may have more digits than JavaScript's numbers hold.
const keepingDigits = (_, value, { source } = {}) =>
  /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? JSON.rawJSON(source) : value;
const written = (value) => (typeof value === "string" ? value : JSON.stringify(value));

function setStatus(text, mood) {
  show(byId("status"), text);
  byId("status").className = mood;
}

// Draws a panel whose card is there only for some models.
function optional(id, wanted, panel) {
  byId(id).closest(".card").hidden = !wanted;
  if (wanted) show(byId(id), panel());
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

// Gives each answer of the route to `take`, for as long as the page is open.
function keepPolling(route, milliseconds, take, reviver) {
  async function poll() {
    const overdue = setTimeout(markStale, STALE_MILLISECONDS);
    const asked = performance.now();
    const { status, answer } = await ask(route, undefined, reviver);
    clearTimeout(overdue);
    if (status === 401) return askForToken(); // the form polls again when it has one
    setTimeout(whenVisible, milliseconds);
    main.classList.toggle("stale", status !== 200);
    if (status !== 200) {
      const said = status === 503 ? `Not ready: ${answer.error}` : answer.error;
      const reason = status ? said : "No answer from the server; trying again";
      setStatus(reason, status === 503 ? "warn" : "bad");
      return optional("waiting", main.hidden, () => [
        html("h2", {}, reason),
        [0, 503].includes(status) && html("p", {}, "This page fills in by itself."),
      ]);
    }
    byId("waiting").hidden = true;
    main.hidden = false;
    take(answer, asked);
  }

  // A tab in the background costs the server nothing.
  function whenVisible() {
    if (document.hidden) document.addEventListener("visibilitychange", whenVisible, { once: true });
    else poll();
  }

  byId("login").addEventListener("submit", (event) => {
    event.preventDefault();
    // A header carries bytes, and the server compares those of UTF-8.
    const bytes = new TextEncoder().encode(byId("token").value.trim());
    sessionStorage.setItem(TOKEN_KEY, String.fromCharCode(...bytes));
    byId("login").reset();
    byId("login").hidden = true;
    poll();
  });
  poll();
}

// A look-up that follows the server. Give it a route to change it, or none to ask again.
function following(take) {
  let [route, asked, pending] = [null, 0, false];
  return async (wanted) => {
    if (!wanted && (pending || !route)) return;
    [route, pending] = [wanted ?? route, true];
    const turn = ++asked;
    const { status, answer } = await ask(route);
    if (turn !== asked) return;
    pending = false;
    take(answer, status);
  };
}
