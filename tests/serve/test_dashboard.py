"""The dashboard, in a real browser."""

import itertools
import json
import os
import signal
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.breaks import changed, shuffled
from support.cluster import Cluster, local_broker
from support.commands import run, write_lines
from support.data import FULL, full_only, stream
from support.pages import assert_the_focus_is_always_seen, assert_tidy
from support.records import made_up


def teach(process, records):
    process.http.post("/learn", json=records).raise_for_status()


def score(page, text):
    page.fill("#record", text)
    page.get_by_role("button", name="Score", exact=True).click()


def example(page, label):
    """Has the form filled in with a record of the class, and gives that."""
    page.fill("#record", "")
    page.select_option("#example", label)
    expect(page.locator("#record")).not_to_have_value("")
    return json.loads(page.input_value("#record"))


def test_it_goes_from_loading_to_the_first_event_to_a_lost_server(rigged, visit):
    Path("hold-loading").touch()
    process = rigged()
    page = visit(process)
    expect(page.locator("#waiting")).to_contain_text("loading")
    Path("hold-loading").unlink()
    expect(page.locator("#welcome")).to_contain_text(f"curl {process.url}/learn")
    score(page, "{}")
    expect(page.locator("#explanation")).to_contain_text("no class to predict yet")
    assert_tidy(page)

    teach(process, {"x": 0, "colour": "p", "label": "a"})
    expect(page.locator("#learned b")).to_have_text("1")
    expect(page.locator("#welcome")).to_be_hidden()
    expect(page.locator("#feature .class")).to_have_count(1)
    score(page, "{}")
    expect(page.locator(".verdict span")).to_have_text("a")
    assert_tidy(page)
    process.popen.send_signal(signal.SIGSTOP)
    # The page's patience, after which it would say "No answer", is far longer.
    expect(page.locator("#status")).to_contain_text("Stale")
    process.popen.send_signal(signal.SIGCONT)
    expect(page.locator("#status")).to_have_text("Live")
    Path("depose").touch()
    expect(page.locator("#status")).to_have_text("Follower of there")
    process.stop()
    expect(page.locator("#status")).to_contain_text("No answer")


def test_it_shows_what_a_topic_taught(serve, kafka, visit):
    topic = kafka.topic(partitions=2)
    notes = {"a": "lunch today", "b": "free prize", "c": "prize today"}
    records = [r | {"note": notes[r["label"]]} for r in made_up(300)]
    kafka.produce(topic, [*records, {"x": "tall", "label": "a"}])
    kinds = ["--feature", "note=multinomial", "--feature", "x=gaussian"]
    process = serve("run", kafka.url(topic), "--id", "id", *kinds)
    page = visit(process)
    expect(page.locator("#learned b")).to_have_text("300")
    expect(page.locator("#lag")).to_contain_text("caught up on 2 partitions")
    expect(page.locator("#rejections")).to_contain_text(f"{topic}:0:150feature 'x' is 'tall'")
    model = process.http.get("/model").json()
    report = model["metrics"]["recent"]
    expect(page.locator("#accuracy .legend span")).to_contain_text(
        [f"{report['accuracy']:.1%}", f"{report['baseline']:.1%}"]
    )
    expect(page.locator("#accuracy .line")).to_have_count(2)
    cells = [str(report["confusion"][y].get(p, 0)) for y, p in itertools.product("abc", "abc")]
    expect(page.locator("#confusion .cell")).to_have_text(cells)
    expect(page.locator("#ranking button")).to_contain_text(list(model["features"]))
    for name, marks, count in [("x", ".line", 3), ("colour", "rect", 15), ("note", "rect", 12)]:
        page.click(f"#ranking [data-feature={name}]")
        expect(page.locator("#feature h2")).to_contain_text(name)
        expect(page.locator(f"#feature .class {marks}")).to_have_count(count)
    expect(page.locator("#feature svg")).to_contain_text("prize")

    record = {"x": 97, "colour": "b"}
    score(page, json.dumps(record | {"id": "typed", "label": "c"}))
    explained = process.http.post("/explain", json=record).json()
    expect(page.locator(".verdict span")).to_have_text(explained["prediction"])
    points = [explained["prior"], *explained["features"].values()]
    expect(page.locator("#reasons .bar > :last-child")).to_have_text(
        [f"{n:+.2f}".replace("-", "\N{MINUS SIGN}") for n in points]
    )
    for text, message in [
        ('{"x": "tall"}', "not a number"),
        ("{", "not a JSON"),
        ("[]", "one obj"),
    ]:
        score(page, text)
        expect(page.locator("#explanation")).to_contain_text(message)
    # The form taught nothing, and left no id waiting for this label.
    receipt = process.http.post("/learn", json={"id": "typed", "label": "a"}).json()
    assert receipt["model_version"] == 300
    assert_tidy(page)


def assert_the_keyboard_is_enough(page, process, letters):
    confusion = process.http.get("/model").json()["metrics"]["overall"]["confusion"]
    counts = [confusion[y].get(p, 0) for y in sorted(confusion) for p in sorted(confusion)]
    assert page.locator("#confusion .cell").all_inner_texts() == [f"{n:.0f}" for n in counts]
    page.focus("#window")
    page.keyboard.press("Tab")
    focused = page.locator(":focus")
    expect(focused).to_have_id("confusion")
    expect(focused).to_have_css("outline-style", "solid")
    for key in ["End", *["ArrowRight"] * 30]:
        page.keyboard.press(key)
    expect(page.locator("#confusion .cell").last).to_be_in_viewport()
    page.keyboard.press("Tab")
    name = focused.get_attribute("data-feature")
    teach(process, [record | {"copy": record["label"]} for record in letters[:300]])
    expect(page.locator("#ranking button").first).to_have_attribute("data-feature", "copy")
    expect(focused).to_have_attribute("data-feature", name)
    expect(focused).to_have_css("outline-style", "solid")


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 390)])
def test_26_classes_and_their_arcs(serve, visit, scheme, width):
    letters = [x | {"label": y} for x, y in stream("letter")[:2000]]
    process = serve("run", write_lines("in.jsonl", letters), "--dependence", "tan")
    page = visit(process, color_scheme=scheme, viewport={"width": width, "height": 800})
    expect(page.locator("#learned b")).to_have_text("2,000")
    expect(page.locator("#confusion .cell")).to_have_count(26 * 26)
    expect(page.locator("#feature .class")).to_have_count(26)
    arcs = process.http.get("/model").json()["arcs"]
    assert len(arcs) == 15
    drawn = page.locator("#arcs .arc title").all_text_contents()
    assert sorted(drawn) == sorted(f"{child} depends on {parent}" for child, parent in arcs.items())
    page.click("#arcs [data-feature=ybox]")
    expect(page.locator("#feature h2")).to_contain_text("ybox")
    assert example(page, "W") | {"label": "W"} in letters
    assert_the_keyboard_is_enough(page, process, letters)
    red = page.evaluate("+getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
    assert (red > 128) == (scheme == "light")
    assert_tidy(page)


def test_a_read_only_scorer_shows_its_blend(serve, visit):
    run("run", write_lines("in.jsonl", made_up(200)), "--model", "blend", "--state", "s.db")
    process = serve("predict", "s.db")
    page = visit(process)
    expect(page.locator("#about")).to_contain_text("read-only")
    members = [member["name"] for member in process.http.get("/model").json()["members"]]
    expect(page.locator("#members .bar > :first-child")).to_have_text(members)
    expect(page.locator("#confusion .cell")).to_have_count(9)
    asked = [{"x": r["x"], "colour": r["colour"]} for r in made_up(30)]
    process.http.post("/predict", json=asked)
    assert example(page, "c") in asked
    expect(page.locator(".verdict span")).to_have_text("c")
    assert_tidy(page)


def test_users_text_stays_text_and_odd_numbers_draw(serve, visit):
    markup = "<img src=x onerror=alert(1)>"
    labels = [markup, "constructor", "__proto__", "10"]
    records = [
        {markup: y, "__proto__": 1e100 * (i % 2), "2": 1e-200 * i, "": 5, "label": y}
        for i, y in enumerate(labels * 5)
    ]
    source = write_lines("in.jsonl", [*records, {"2": markup, "label": "10"}])
    page = visit(serve("run", source, "--alpha", "0"))
    expect(page.locator("#rejections")).to_contain_text(markup)
    expect(page.locator("#ranking button")).to_have_count(4)
    for button in page.locator("#ranking button").all():
        button.click()
        expect(button).to_have_attribute("aria-pressed", "true")
        expect(page.locator("#feature .class")).to_have_count(4)
        assert_tidy(page)
    score(page, json.dumps({markup: markup}))
    expect(page.locator(".verdict span")).to_have_text(markup)
    expect(page.locator("#reasons")).to_contain_text("∞")
    expect(page.locator("img")).to_have_count(0)


def test_it_asks_for_the_token_and_keeps_it_for_the_tab(serve, visit):
    process = serve("run", env=os.environ | {"STREAMNB_TOKEN": "sécret"})
    assert [process.http.post("/learn", json={}).status_code for _ in range(3)] == [401] * 3
    page = visit(process)
    expect(page.locator("#login")).to_be_visible()
    expect(page.locator("main")).to_be_hidden()
    page.fill("#token", "wrong")
    page.press("#token", "Enter")
    expect(page.locator("#login-error")).to_contain_text("refused")
    page.fill("#token", "sécret")
    page.press("#token", "Enter")
    expect(page.locator("#welcome")).to_be_visible()
    expect(page.locator("#health h2")).to_contain_text("/learn refused 3 of its latest 3 requests")
    expect(page.locator("#health li")).to_contain_text("Authorization: Bearer")
    expect(page.locator("#rejected b")).to_have_text("3")
    page.reload()
    expect(page.locator("#welcome")).to_be_visible()
    score(page, "{}")
    expect(page.locator("#explanation")).to_contain_text("no class to predict yet")
    kept = "[sessionStorage.length, localStorage.length, document.cookie, location.search]"
    assert page.evaluate(kept) == [1, 0, "", ""]
    assert "cret" not in page.content()


def test_the_demo_can_be_watched(serve, visit):
    page = visit(serve("demo"))
    expect(page.locator("#confusion .cell")).to_have_count(49)
    expect(page.locator("#rate svg")).to_be_visible()
    expect(page.locator("#rate b")).not_to_have_text("0")
    assert_tidy(page)


def test_the_first_screen_tells_health_quality_and_change(serve, visit):
    records = shuffled("bank")[:6000]
    flags = ["--model", "blend", "--positive", "yes", "--threshold", "0.2"]
    process = serve("run", write_lines("in.jsonl", records[:4000]), *flags)
    page = visit(process, viewport={"width": 1280, "height": 720})
    expect(page.locator("#learned b")).to_have_text("4,000")
    expect(page.locator("#health")).to_have_text("Healthy: no alert is firingwatching 16 fields")
    reports = [process.http.get("/model").json()["metrics"][w] for w in ("recent", "overall")]
    shares = [f"{r[name]['yes']:.1%}" for name in ("precision", "recall") for r in reports]
    areas = [f"{r[name]:.3f}" for name in ("pr_auc", "roc_auc", "kappa") for r in reports]
    expect(page.locator("#quality td")).to_contain_text([*shares, *areas])
    page.select_option("#class", "no")
    expect(page.locator("#quality td").first).to_have_text(f"{reports[0]['precision']['no']:.1%}")

    for label in ("yes", "no"):
        typical = example(page, label) | {"label": label}
        known = [{k: v for k, v in r.items() if v is not None} for r in records[1500:4000]]
        assert typical in known
    expect(page.locator("#right")).to_contain_text("latest 1,000 labels")
    asked = [{k: v for k, v in record.items() if k != "label"} for record in records[:100]]
    answers = process.http.post("/predict", json=asked).json()
    doubtful = next(r for r, a in zip(asked, answers, strict=True) if 0.2 < a["score"] < 0.5)
    score(page, json.dumps(doubtful | {"durration": 1, "label": "no"}))
    expect(page.locator("#unknown")).to_have_text("The model does not know durration.")
    expect(page.locator(".verdict span")).to_have_text("yes")
    expect(page.locator("#overruled")).to_contain_text("no is more probable")

    teach(process, changed(records[4000:5000], "balance", lambda value: 100 * value))
    page.evaluate("scrollTo(0, 0)")
    (alert,) = process.http.get("/model").json()["alerts"]["firing"]
    expect(page.locator("#health h2")).to_contain_text("1 alert is firing")
    expect(page.locator("#health button")).to_have_text(alert["message"])
    expect(page.locator("#timeline .line")).to_have_count(3)
    expect(page.locator("#timeline .spell title")).to_have_text(alert["message"])
    for panel in ("#health", "#quality", "#timeline"):
        expect(page.locator(panel)).to_be_in_viewport(ratio=1)
    expect(page.locator("#field h2")).to_contain_text("balance")
    top = page.locator("#field .bin").last
    assert top.locator(".accent").bounding_box()["width"] > 300
    assert top.locator(".usual").bounding_box()["width"] < 10
    page.click("#fields [data-field=job]")
    expect(page.locator("#field")).to_contain_text("management")
    teach(process, records[5000:] * 2)
    expect(page.locator("#health")).to_contain_text(f"Resolved{alert['message']}")
    expect(page.locator("#alerts li")).to_have_count(2)
    ending = process.http.get("/model").json()["alerts"]["latest"][-1]
    assert ending["source"] != alert["source"]
    moment = ending["time"].replace("T", " ").replace("Z", " UTC")
    expect(page.locator("#health li small")).to_have_text(f"{moment} at {ending['source']}")
    assert_tidy(page)


def test_ids_long_labels_a_refused_lesson_and_an_entity(serve, visit):
    start = "a very long name for a class, which several of them share: "
    labels = [f"{start}{kind} fault of the {n} sort" for kind in "ab" for n in ("1st", "2nd")]
    records = [
        {"ref": f"r{i}", "note": f"this is note {i}", "shop": i % 2, "t": i, "x": i % 4, "label": y}
        for i, y in enumerate(labels * 20)
    ]
    process = serve("run", write_lines("in.jsonl", records), "--time", "t", "--entity", "shop")
    page = visit(process, viewport={"width": 390, "height": 800})
    expect(page.locator("#learned b")).to_have_text("80")
    page.click("#ranking [data-feature=x]")
    for names in ("#confusion [scope=col]", "#confusion [scope=row]", "#class option"):
        assert len(set(page.locator(names).all_inner_texts())) == 4
    drawn = page.locator("#feature text.ink").evaluate_all("all => all.map(t => t.firstChild.data)")
    assert len(set(drawn)) == len(drawn) == 4
    for name, advice in [("ref", "an id. Name it with --id ref"), ("note", "note=multinomial")]:
        assert name in list(process.http.get("/model").json()["features"])[-2:]
        page.click(f"#ranking [data-feature={name}]")
        expect(page.locator("#feature")).to_contain_text(advice)

    assert process.http.post("/learn", json=[{}, {"x": "tall"}]).status_code == 422
    expect(page.locator("#rejections")).to_contain_text("/learn[1]feature 'x' is 'tall'")
    expect(page.locator("#rejected b")).to_have_text("1")
    expect(page.locator("#health h2")).to_contain_text("/learn refused 1 of its latest 1 request")
    expect(page.locator("#health li")).to_contain_text("feature 'x' is 'tall'")
    for _ in range(20):
        teach(process, [])
    expect(page.locator("#health h2")).to_contain_text("Healthy")

    for value, text in [("1", "Mean x22222"), ("7", "It has no history"), ("", "FIELD=VALUE")]:
        page.fill("#lookup [name=shop]", value)
        page.press("#lookup [name=shop]", "Enter")
        expect(page.locator("#history")).to_contain_text(text)
        assert_tidy(page)

    page.fill("#lookup [name=shop]", "12345678901234567891")
    page.press("#lookup [name=shop]", "Enter")
    expect(page.locator("#history")).to_contain_text("It has no history")
    newcomer = {"shop": 12345678901234567891, "x": 9}
    teach(process, newcomer | {"t": 80, "label": "new"})
    expect(page.locator("#history")).to_contain_text("Mean x99999")
    assert example(page, "new") == newcomer
    process.http.post("/erase", json={"field": "shop", "value": newcomer["shop"]})
    expect(page.locator("#history")).to_contain_text("It has no history")
    assert process.http.get("/example?class=new").status_code == 404


def test_late_labels_are_told_and_the_form_changes_nothing(serve, visit):
    """One record in ten converts within the hour. The others get the default after two days."""
    records = [r | {"id": i, "t": 600 * i, "label": None} for i, r in enumerate(made_up(600))]
    for record in records[::10]:
        record |= {"label": "1", "at": record["t"] + 3600}
    flags = "--id=id --time=t --label-time=at --default-label=0 --label-wait=2d --positive=1"
    process = serve("run", write_lines("in.jsonl", records), *flags.split(), "--flag-rate=0.1")
    process.says("the input has ended")
    teach(process, {"id": 201, "label": "1"})
    page = visit(process, viewport={"width": 320, "height": 640})
    before = process.http.get("/model").json()
    share = before["label_report"]["labelled_share"]
    assert 0.5 < share < 0.6
    expect(page.locator("#labels")).to_contain_text(f"{share:.1%} of all scored records have a")
    expect(page.locator("#labels")).to_contain_text("1 real label came after the default")
    expect(page.locator("#labels")).to_contain_text("Early labels are being held")
    medians = page.locator("#labels td:nth-child(3)")
    expect(medians).to_have_text(["2 days", "60 minutes"])
    series = process.http.get("/metrics").text
    assert 'streamnb_class_delay_seconds{class="1",quantile="0.5"} 3600.0' in series
    assert f"streamnb_labelled_share {share}" in series
    assert "streamnb_labels_holding 1.0" in series

    typed = {"id": "typed", "x": 97, "stray": 1}
    score(page, json.dumps(typed))
    expect(page.locator("#unknown")).to_contain_text("stray")
    process.http.post("/explain?dry_run=true", json=[typed] * 600).raise_for_status()
    assert process.http.get("/model").json() == before
    assert_tidy(page)
    assert_the_focus_is_always_seen(page)


def test_lag_and_an_unreachable_source_on_a_real_broker(rigged, visit):
    with local_broker() as broker:
        cluster = Cluster(broker.address)
        topic = cluster.topic()
        cluster.produce(topic, made_up(5000))
        Path("dawdle").touch()
        process = rigged(cluster.url(topic))
        page = visit(process)
        expect(page.locator("#lag")).to_contain_text(f"unread; most on {topic}:0")
        expect(page.locator("#lag b")).to_have_text("4,872")  # one turn has taken the others
        Path("dawdle").unlink()
        expect(page.locator("#lag")).to_contain_text("0caught up on 1 partition")
        expect(page.locator("#learned b")).to_have_text("5,000")
        broker.stop()
        expect(page.locator("#status")).to_have_text("A source is unreachable")
        expect(page.locator("#health h2")).to_contain_text("A source is unreachable")
        expect(page.locator("#lag")).to_contain_text("?a source is unreachable")
        if FULL:
            broker.start()
            expect(page.locator("#status")).to_have_text("Live")
            expect(page.locator("#lag")).to_contain_text("caught up")
        assert_tidy(page)


@pytest.mark.parametrize("more", [pytest.param([], marks=full_only), ["--isolate"]])
def test_keys_are_listed_and_one_is_shown(serve, visit, more):
    process, odd = serve("run", "--per", "tenant", *more), "<b>a&b</b>"
    teach(process, [r | {"tenant": odd if i % 3 else "t"} for i, r in enumerate(made_up(300))])
    page = visit(process, viewport={"width": 390, "height": 800})
    expect(page.locator("#learned b")).to_have_text("300")
    page.locator("#keys button").first.click()
    expect(page.locator("#key")).to_contain_text(f"{odd}: 200 events")
    expect(page.locator("#key")).to_contain_text("colour")
    assert_tidy(page)
    expect(page.locator("#confusion .cell")).to_have_count(9)
    expect(page.locator("#quality td").first).to_contain_text("%")
    teach(process, {"tenant": odd, "label": "a"})
    expect(page.locator("#key")).to_contain_text(f"{odd}: 201 events")
    process.http.post("/erase", json={"field": "tenant", "value": odd}).raise_for_status()
    expect(page.locator("#key")).to_contain_text("nothing has been learned")
    page.fill("#key-name", "nobody")
    page.keyboard.press("Enter")
    expect(page.locator("#key")).to_contain_text("for the key 'nobody'")
    score(page, '{"tenant": "t", "x": 97}')
    expect(page.locator("#reasons")).to_be_visible()
    assert_tidy(page)
