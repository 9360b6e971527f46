"""The review page, and the dashboard's decisions and challengers, in a real browser."""

import os
import random
from pathlib import Path

from playwright.sync_api import expect
from support.commands import write_lines
from support.pages import assert_the_focus_is_always_seen, assert_tidy

MARKUP = "<img src=x onerror=alert(1)>"
WRITES = ("/promote", "/retire", "/mark", "/undo")


def payments(count):
    """Simulated. Most of those from abroad are frauds, and few others."""
    draw = random.Random(1)
    for i in range(count):
        abroad = draw.random() < 0.2
        fraud = draw.random() < (0.8 if abroad else 0.02)
        record = {"id": f"p{i}", "t": 60 * i, "card": i % 9, "amount": draw.randint(1, 99)}
        yield record | {
            "place": "abroad" if abroad else "home",
            "label": "fraud" if fraud else "ok",
        }


def test_an_analyst_works_through_the_list(serve, visit):
    Path("blind.toml").write_text('ignore = ["place"]\n')
    flags = "--id=id --time=t --entity=card --positive=fraud --decide=review=50 --stake=amount"
    source, env = write_lines("in.jsonl", payments(1500)), os.environ | {"STREAMNB_TOKEN": "s"}
    process = serve(
        "run", source, *flags.split(), "--challenger=blind.toml", "--state=s.db", env=env
    )
    process.says("the input has ended")
    http = process.http
    assert {http.post(route, json={}).status_code for route in WRITES} == {401}
    assert {http.get(route).status_code for route in ("/flagged", "/example", "/review")} == {401}
    http.headers["Authorization"] = "Bearer s"
    amounts = {"small": 90, MARKUP: 99, "large": 95}
    flagged = [
        {"id": name, "t": 90_000, "card": card, "amount": amount, "place": "abroad", MARKUP: MARKUP}
        for card, (name, amount) in enumerate(amounts.items())
    ]
    answers = http.post("/predict", json=flagged).json()
    losses = {a["id"]: a["score"] * amounts[a["id"]] for a in answers}
    first, second, third = order = sorted(losses, key=losses.get, reverse=True)

    page = visit(process, viewport={"width": 360, "height": 740})
    page.fill("#token", "s")
    page.keyboard.press("Enter")
    model = http.get("/model").json()
    (decision,), blind = model["decisions"], model["challengers"]["blind"]
    expect(page.locator("#decisions td")).to_contain_text(["50", "50", str(decision["records"])])
    expect(page.locator("#challengers li")).to_contain_text(
        f"blindworseLog loss {blind['log_loss']:.4f} against {blind['champion_log_loss']:.4f}"
    )
    assert_tidy(page)
    series = http.get("/metrics").text
    assert 'streamnb_challenger_verdict{challenger="blind"} -1.0' in series
    assert f'streamnb_decision_records{{decision="review"}} {decision["records"]}.0' in series
    assert "streamnb_to_review 3.0" in series

    seen = [r["label"] for r in payments(1500) if r["card"] == 5]
    reasons = http.post("/explain?dry_run=true", json={"card": 5}).json()["reasons"]
    counts = f"{seen.count('fraud')} of this card's {len(seen)} labels are fraud"
    assert reasons["card.share"] == counts
    page.fill("#record", '{"card": 5}')
    page.keyboard.press("Control+Enter")
    expect(page.locator("#reasons")).to_contain_text(next(iter(reasons.values())))
    expect(page.locator("#reasons")).not_to_contain_text("% of")

    page.get_by_role("link", name="Review 3 waiting records").click()
    names, shown = page.locator("#list span"), page.locator("#record h2")
    expect(names).to_have_text(order)
    expect(page.locator("#list b")).to_have_text([f"{losses[name]:.2f}" for name in order])
    expect(page.locator("#reasons .bar").first).to_contain_text("placeabroad+")
    expect(page.locator("#values")).to_contain_text(MARKUP * 2)
    expect(page.locator("#history")).to_contain_text(f"card {list(amounts).index(first)}")
    expect(page.locator("#yes")).to_be_in_viewport(ratio=1)
    expect(page.locator("img")).to_have_count(0)
    assert_tidy(page)

    def frauds(name):
        (history,) = http.get("/history", params={"card": list(amounts).index(name)}).json()
        return round(history["memories"][-1]["classes"]["fraud"], 2)

    before = {name: frauds(name) for name in order}
    for key in "jy":
        page.keyboard.press(key)
    expect(page.locator("#outcome")).to_have_text(f"Marked {second} as fraud.")
    expect(shown).to_contain_text(third)
    assert abs(frauds(second) - before[second] - 1) < 0.02
    page.click("#no")
    expect(page.locator("#outcome")).to_have_text(f"Marked {third} as ok.")
    assert [r["id"] for r in http.get("/flagged").json()["records"]] == [first]
    for key in "uu":
        page.keyboard.press(key)
    expect(page.locator("#outcome")).to_have_text(f"Took back the mark on {second}.")
    expect(names).to_have_text(order)
    assert {name: frauds(name) for name in order} == before
    assert_the_focus_is_always_seen(page)

    http.post("/erase", json={"field": "id", "value": second}).raise_for_status()
    expect(names).to_have_text([first, third])
    expect(page.locator("#record")).to_have_text("Choose a record.")
    page.keyboard.press("y")  # which must not mark a record that the analyst has not seen
    page.keyboard.press("ArrowDown")
    expect(shown).to_contain_text(first)
    assert http.get("/flagged").json()["waiting"] == 2
    process.stop()

    scorer = serve("predict", "s.db").http
    assert {scorer.post(route, json={}).status_code for route in WRITES} == {403}
    assert scorer.get("/flagged").status_code == 403
    assert scorer.get("/model").json()["challengers"].keys() == {"blind"}
