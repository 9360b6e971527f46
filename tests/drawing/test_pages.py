"""The pages that need no server, in a real browser: the backtest report and a notebook's model."""

from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.backtests import FLAGS, backtest, events
from support.commands import write_lines
from support.data import trained

from streamnb import Blend, NaiveBayes

MARKUP = '</script></iframe>"><img src=x>&amp;/*data*/'


@pytest.fixture
def view(browser):
    """Opens a file. Afterwards: no script failed, and nothing else was loaded."""
    faults, page = [], browser.new_page()
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request))

    def opened(path):
        page.goto(Path(path).resolve().as_uri())
        return page

    yield opened
    page.close()
    assert faults == []


def assert_tidy(frame):
    assert frame.evaluate("document.documentElement.scrollWidth <= innerWidth")
    for word in ("NaN", "undefined", "Infinity", "[object", "null"):
        assert word not in frame.text_content("main")
    assert frame.locator("img").count() == 0


def test_the_report_shows_the_figures_of_the_json_on_a_desk_and_on_a_phone(view):
    write_lines("in.jsonl", [record | {MARKUP: record["label"]} for record in events(1000)])
    Path("other.toml").write_text('select = ["shop"]')
    flags = "--top=5/1d", "--against=other.toml", "--decide=<i>stop=0.5"
    found = backtest("in.jsonl", *FLAGS, *flags, "--report=r.html")
    page = view("r.html")
    for text in (f"{found['records']:,}", f"guessing: {found['baseline']['log_loss']:.4f}", "5/1d"):
        expect(page.locator("#tiles")).to_contain_text(text)
    expect(page.locator("#warnings")).to_contain_text(MARKUP)
    gap = found["against"][0]["differences"]["roc_auc"]["difference"]
    expect(page.locator("#against tr", has_text="ROC area")).to_contain_text(f"+{gap:.4f}")
    flagged = page.locator("#thresholds td:nth-child(2)")
    expect(flagged).to_have_text([f"{row['flagged']:,}" for row in found["thresholds"]])
    for panel, rows in (("curve", "thresholds"), ("calibration",) * 2, ("periods",) * 2):
        expect(page.locator(f"#{panel} circle")).to_have_count(len(found[rows]))
    expect(page.locator("#thresholds tr", has_text="--top")).to_contain_text(
        f"{found['top']['threshold']:.16g} --top"
    )
    page.get_by_label("To flag").fill("12")
    nearest = min(found["volumes"], key=lambda row: abs(row["per_day"] - 12))
    expect(page.locator("#answer")).to_contain_text(
        f"--threshold {nearest['threshold']} flags {nearest['per_day']:.1f},"
    )
    decided = page.locator("#decisions tr", has_text="<i>stop")
    expect(decided).to_contain_text(f"{found['decisions'][0]['per_day']:.1f}")
    expect(page.locator("#classes tr", has_text="2.0 days")).to_have_count(2)
    expect(page.locator("#features .bar").first).to_contain_text(found["features"][0]["name"])
    assert_tidy(page)
    page.set_viewport_size({"width": 360, "height": 700})
    assert_tidy(view("r.html"))


@pytest.mark.parametrize("flags", [[], ["--positive=absent"]])
def test_a_report_without_times_or_positives_leaves_out_what_it_cannot_draw(view, flags):
    write_lines("in.jsonl", [{"x": i % 30, "label": f"c{i % 30}"} for i in range(200)])
    backtest("in.jsonl", *flags, "--report=r.html")
    page = view("r.html")
    expect(page.locator("#classes")).to_contain_text("c7")
    expect(page.locator("#periods circle")).to_have_count(10)
    expect(page.get_by_role("heading", name="Precision and recall")).to_be_hidden()
    assert_tidy(page)


def cells(view, *models):
    Path("notebook.html").write_text("".join(model._repr_html_() for model in models), "utf-8")
    return view("notebook.html").main_frame.child_frames


def test_models_draw_themselves_side_by_side_in_a_notebook(view):
    kinds = {"note": "multinomial", "age": [18, 65]}
    rows = [
        ({"size": i % 2 * 9 + i % 5, "age": i, "note": f"word{i % 3}", MARKUP: f"v{i % 7}"}, label)
        for i, label in enumerate(["small", MARKUP] * 40)
    ]
    models = trained(NaiveBayes(features=kinds), rows), trained(Blend(), rows), NaiveBayes()
    plain, blend, untrained = cells(view, *models)
    for frame in plain, blend:
        expect(frame.locator("#about")).to_have_text("80 events, 4 features")
        expect(frame.locator("#classes")).to_contain_text(MARKUP)
        expect(frame.locator("#feature h2")).to_contain_text("size")
        for button in frame.locator("#telling button").all():
            button.click()
            expect(frame.locator("#feature h2")).to_contain_text(
                button.get_attribute("data-feature")
            )
            expect(frame.locator("#feature svg")).to_be_visible()
            assert_tidy(frame)
    expect(untrained.locator("#classes")).to_contain_text("Nothing has been learned")
