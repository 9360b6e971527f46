"""How well raw events are ranked with history, each before its label is known."""

from support import entities
from support.entities import area, handbook_week, precision, raw, returning_users, scored

MODELS = {
    "nb": {},
    "auto": {"model": "auto"},
    "blend with trees": {"model": "blend", "trees": True},
}
EARLIER_WEEKS = ["2018-08-01", "2018-07-25", "2018-07-18"]


def row(name):
    cards = scored(raw("cards"), **entities.CARDS, **MODELS[name])
    flights = scored(raw("flights"), **entities.FLIGHTS, **MODELS[name])
    earlier = [precision(handbook_week(cards, first)) for first in EARLIER_WEEKS]
    return {
        "model": name,
        "cards (simulated), average precision": precision(handbook_week(cards)),
        "the three weeks before": sum(earlier) / len(earlier),
        "flights, ROC area": area(flights, "2013-04-01"),
    }


def returning(users, name):
    events, settings = returning_users(0, users), MODELS[name] | {"label_delay": "1d"}
    ways = {"--entity": {"entity": "user"}, "categorical": {"features": {"user": "categorical"}}}
    found = {way: area(scored(events, **settings, **given), "2022") for way, given in ways.items()}
    return {"simulated users": users, "model": name} | found


def tables():
    yield [returning(users, name) for users in (300, 2000, 8000) for name in ("nb", "auto")]
    yield list(map(row, MODELS))
