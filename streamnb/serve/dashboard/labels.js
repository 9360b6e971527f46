// How the labels come: how many records have one, how late, and whether the model waits.

const SHOWN_DELAYS = 8;

function labelsPanel({ label_report: report, waiting, counts, measured_share: measured, settings }) {
  const delays = Object.entries(report.delays).sort(([, a], [, b]) => b.labels - a.labels);
  const shown = delays.filter(([label], i) => i < SHOWN_DELAYS || label === settings.positive);
  const rows = shown.map(([label, { labels, median, p90, p99 }]) => [
    clipped(label, 40, Object.keys(report.delays)),
    amount(labels),
    ...[median, p90, p99].map(duration),
  ]);
  const counted = (n, one, many, rest) => n && `${plural(n, one, many)} ${rest}.`;
  const notes = present([
    counted(report.after_default, "real label", undefined, "came after the default had been used"),
    counted(counts.withdrawn, "record was", "records were", "withdrawn"),
    counted(counts.no_outcome, "record has", "records have", "no outcome, because of the decision"),
    counted(counts.overlap, "record was", "records were", "skipped, having been read before"),
  ]);
  return [
    html(
      "p",
      {},
      report.labelled_share !== null &&
        `${percent(report.labelled_share)} of all scored records have a label. `,
      percent(measured) !== percent(report.labelled_share) &&
        `The figures on this page rest on the ${percent(measured)} whose label is settled.`,
    ),
    report.holding &&
      html(
        "p",
        { class: "warn" },
        "Early labels are being held until the slower ones have come, or they would bias the model: ",
        `${amount(waiting.known ?? 0)} now. History has them already.`,
      ),
    delays.some(([, { p99 }]) => p99 >= 1) &&
      figures(["Delay of class", "Labels", "Median", "90%", "99%"], rows),
    notes.length && html("p", {}, notes.join(" ")),
  ];
}
