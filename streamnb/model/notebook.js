// A model in a notebook.

const model = JSON.parse(byId("data").textContent);
let chosen = ranked(model)[0]?.[0];

function classBars() {
  const total = sum(Object.values(model.classes)) || 1;
  const rows = shownClasses(model).map(({ label, colour }) => ({
    name: label,
    value: model.classes[label],
    text: percent(model.classes[label] / total),
    colour,
  }));
  return rows.length ? [bars(rows), classNote(model)] : empty("Nothing has been learned yet.");
}

function draw() {
  show(byId("classes"), classBars());
  show(byId("telling"), rankingPanel(model, chosen));
  show(byId("feature"), featurePanel(model, chosen, byId("feature").clientWidth || 600));
  // Where the notebook allows it, the frame takes the height of what it holds.
  window.frameElement?.style.setProperty("height", `${document.body.offsetHeight || 720}px`);
}

show(byId("title"), model.title);
show(byId("about"), `${plural(model.events_learned, "event")}, ${plural(model.feature_count, "feature")}`);
byId("telling").addEventListener("click", ({ target }) => {
  chosen = target.closest("[data-feature]")?.dataset.feature ?? chosen;
  draw();
});
addEventListener("resize", draw);
draw();
