// Tables of figures. Each row is its title, and then its cells.

const figures = (headings, rows) =>
  html(
    "table",
    { class: "numbers" },
    html("thead", {}, html("tr", {}, headings.map((text) => html("th", { scope: "col" }, text)))),
    html(
      "tbody",
      {},
      rows.map(([title, ...cells]) =>
        html("tr", {}, html("th", { scope: "row" }, title), cells.map((c) => html("td", {}, c))),
      ),
    ),
  );

const orDash = (n, write) => (typeof n === "number" ? write(n) : "–");
