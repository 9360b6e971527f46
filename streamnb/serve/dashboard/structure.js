// How the model is put together: the arcs between features, and the members of a blend.

// A forest that grows to the right. Each leaf has a row, and a parent sits amid its children.
function placed(arcs) {
  const children = new Map();
  for (const [child, parent] of Object.entries(arcs)) {
    children.set(parent, [...(children.get(parent) ?? []), child]);
  }
  const nodes = [];
  let rows = 0;
  const place = (name, depth) => {
    const below = (children.get(name) ?? [])
      .sort(naturally)
      .map((child) => place(child, depth + 1));
    const row = below.length ? (below[0].row + below.at(-1).row) / 2 : rows++;
    nodes.push({ name, depth, row, below });
    return nodes.at(-1);
  };
  const roots = [...children.keys()].filter((name) => !Object.hasOwn(arcs, name));
  for (const root of roots.sort(naturally)) place(root, 0);
  return { nodes, rows, columns: largest(nodes.map((node) => node.depth)) + 1 };
}

function arcsPanel(model, width, chosen) {
  const { nodes, rows, columns } = placed(model.arcs);
  const names = nodes.map((node) => node.name);
  const least = Math.max(96, roomFor(names, 120) + 50); // it scrolls, rather than cut names to nothing
  const step = Math.min(230, Math.max(least, (width + 24) / columns));
  const box = Math.min(step - 28, roomFor(names, 170) + 22);
  const at = (node) => [1 + node.depth * step, 16 + node.row * 36];
  const marks = nodes.map((node) => {
    const [x, y] = at(node);
    const arrows = node.below.map((child) => {
      const [[toX, toY], bend] = [at(child), x + (box + step - 6) / 2];
      return svg(
        "g",
        { class: "arc soft" },
        tip(`${child.name} depends on ${node.name}`),
        svg("path", {
          class: "line thin",
          d: `M${x + box},${y}C${bend},${y} ${bend},${toY} ${toX - 6},${toY}`,
        }),
        svg("path", { d: `M${toX},${toY}l-7,-3.5v7Z` }),
      );
    });
    const look = node.name === chosen ? "node chosen" : "node";
    return [
      arrows,
      svg(
        "g",
        { "data-feature": node.name },
        svg("rect", { class: look, x, y: y - 13, width: box, height: 26, rx: 7 }),
        named(x + box / 2, y, node.name, box - 6, "middle", {}, names),
      ),
    ];
  });
  return chart((columns - 1) * step + box + 2, rows * 36 - 4, "The arcs between features", marks);
}

const membersPanel = (members) =>
  bars(
    members.map(({ name, weight }) => ({
      name,
      value: weight,
      text: weight.toFixed(3).replace("-", "−"),
      colour: weight < 0 ? "bad" : "accent",
    })),
  );
