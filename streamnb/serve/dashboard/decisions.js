// What --decide has decided, and how each challenger compares with the champion.

const VERDICT_MOODS = { better: "good", worse: "bad", undecided: "soft" };

function decisionsPanel({ decisions, to_review: waiting, settings }) {
  const rows = decisions.map(({ name, level, threshold, records, share }) => [
    name,
    level,
    orDash(threshold, numeral),
    amount(records),
    `${(100 * share).toFixed(2)}%`,
  ]);
  const least = settings.stake ? "Least loss" : "Least score";
  return [
    figures(["Decision", "Level", least, "Records", "Of all"], rows),
    settings.stake && html("small", {}, `The expected loss is the score times ${settings.stake}.`),
    waiting !== null &&
      html("p", {}, html("a", { href: "review" }, `Review ${plural(waiting, "waiting record")}`)),
  ];
}

function comparison({ compared, log_loss: loss, champion_log_loss: other, difference, interval }) {
  if (loss === null) return "No record that both scored has its label yet.";
  const fine = (n) => `${n < 0 ? "−" : "+"}${Math.abs(n).toFixed(4)}`;
  return (
    `Log loss ${loss.toFixed(4)} against ${other.toFixed(4)} on ${plural(compared, "record")}: ` +
    fine(difference) +
    (interval ? `, between ${fine(interval[0])} and ${fine(interval[1])}.` : ", from too few to tell.")
  );
}

function challengersPanel({ challengers }) {
  const rows = Object.entries(challengers).map(([name, report]) =>
    html(
      "li",
      {},
      html("strong", {}, name),
      html("b", { class: VERDICT_MOODS[report.verdict] }, report.verdict),
      html("span", {}, comparison(report)),
    ),
  );
  return [
    html("ul", { class: "alerts" }, rows),
    html("small", {}, 'POST {"name": NAME} to /promote to make one the champion, or to /retire.'),
  ];
}
