"""What must hold of any page that the server draws."""

# What pokes out of its card, unless it is within something that scrolls.
SPILLING = """() => [...document.querySelectorAll("main .card *")].filter((node) => {
  const card = node.closest(".card");
  for (let parent = node.parentElement; parent !== card; parent = parent.parentElement) {
    if (!parent || getComputedStyle(parent).overflowX === "auto") return false;
  }
  const [inner, outer] = [node, card].map((each) => each.getBoundingClientRect());
  return inner.width && (inner.right > outer.right || inner.left < outer.left);
}).map((node) => node.outerHTML.slice(0, 100))"""

# Whether the focused element has a ring that differs from what the ring lies on.
RINGED = """() => {
  const node = document.activeElement;
  if (node === document.body) return null;
  const { outlineStyle, outlineColor, outlineOffset, backgroundColor } = getComputedStyle(node);
  const apart = parseFloat(outlineOffset) > 0 || outlineColor !== backgroundColor;
  return (outlineStyle === "solid" && apart) || node.outerHTML.slice(0, 100);
}"""


def assert_tidy(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.evaluate(SPILLING) == []
    for word in ("NaN", "undefined", "Infinity", "[object"):
        assert word not in page.text_content("main")


def assert_the_focus_is_always_seen(page):
    page.click("h1")
    stops = []
    while len(stops) < 100:
        page.keyboard.press("Tab")
        if (ringed := page.evaluate(RINGED)) is None:
            break
        stops.append(ringed)
    assert set(stops) == {True}
