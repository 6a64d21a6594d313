"""The learned measures, pull after pull, without a database."""

from datetime import UTC, datetime, timedelta
from math import cos, tau
from random import Random

import pytest

from pipeline.learning.column_values import Values
from pipeline.learning.observations import Field, PullSample
from pipeline.learning.pull_review import PullReview
from pipeline.learning.traits import SizeWithin
from pipeline.profiles import Norm, Profile

MONDAY = datetime(2026, 3, 2, tzinfo=UTC)
SALES = {
    "id": "integer",
    "at": "timestamp",
    "shop": "text",
    "pay": "text",
    "member": "boolean",
    "price": "float",
    "total": "float",
}


class Feed:
    def __init__(self, types, key=("id",), step=timedelta(days=1)):
        self.fields = [Field(name, kind, "as ever", name in key, name in key) for name, kind in types.items()]
        self.norm, self.day, self.step = Norm(), 0, step

    def _columns(self, rows):
        return {field.name: [row[field.name] for row in rows] for field in self.fields} if rows else {}

    def review(self, rows=(), before=(), after=(), **more):
        pairs = [(old, new) for old, new in zip(before, after, strict=True) if old != new]
        pull = {
            "new": self._columns(rows),
            "before": self._columns([old for old, _ in pairs]),
            "after": self._columns([new for _, new in pairs]),
            "rows": len(rows) + len(after),
            "inserted": len(rows),
            "updated": len(pairs),
            "matched": len(after),
            "published": len(before),
            "series": "partial",
            "seen_at": MONDAY + self.day * self.step,
        }
        return PullReview(self.fields, PullSample(**pull | more), self.norm)

    def told(self, *rows, **more):
        return [f"{a.column} {a.statement}{a.instance}. {a.guess}" for a in self.review(*rows, **more).anomalies]

    def publish(self, *rows, **more):
        """Says whether that took an approval."""
        review = self.review(*rows, **more)
        self.norm = Norm.model_validate_json(review.teach(self.norm).model_dump_json(exclude_defaults=True))
        self.day += 1
        return bool(review.anomalies)


def sales(day, rows=200, **changes):
    random, made = Random(day), []
    for n in range(rows):
        price = round(random.uniform(5, 60), 2)
        row = {
            "id": abs(day) * 1000 + n,
            "at": f"{MONDAY + timedelta(day, hours=random.uniform(8, 22)):%F %T}",
            "shop": random.choice(["North", "South", "East", "West", "Online", "Online"]),
            "pay": random.choice(["card"] * 7 + ["cash"] * 2 + ["voucher"]),
            "member": random.random() < 0.25,
            "price": price,
            "total": round(price * random.choice([1, 1, 2, 3]), 2),
        }
        made.append(row | {name: change(row) for name, change in changes.items()})
    return made


def cents(row):
    return round(row["total"] * 100)


def nothing(row):
    return None


def trade(feed, days, **changes):
    """Returns how many of them were held."""
    return sum(feed.publish(sales(feed.day, **changes)) for _ in range(days))


@pytest.fixture
def shop():
    feed = Feed(SALES)
    assert not trade(feed, 9)
    return feed


@pytest.mark.parametrize("start", range(0, 30, 2))
def test_the_moon_may_wane_over_ten_cities_at_once(start):
    feed = Feed({"city": "text", "day": "date", "light": "float"}, key=("city", "day"))
    for day in range(start, start + 32):
        lights = [round(50 - 50 * cos(tau * (day + city / 40) / 29.5)) for city in range(10)]
        date = f"{MONDAY + timedelta(day):%F}"
        assert not feed.publish([{"city": "ABCDEFGHIJ"[n], "day": date, "light": x} for n, x in enumerate(lights)])


def test_fog_is_no_change_of_unit_but_a_gap_below_the_usual_values_is():
    feed, random = Feed({"id": "integer", "sight": "float"}), Random(1)

    def hours(sight):
        return [{"id": feed.day * 100 + n, "sight": round(sight(n), 3)} for n in range(72)]

    for _ in range(8):
        feed.publish(hours(lambda n: random.uniform(8, 10)))
    assert not feed.told(hours(lambda n: min(0.25 * 1.2**n, random.uniform(8, 10))))
    assert feed.told(hours(lambda n: random.uniform(8, 10) / (1000 if n % 4 == 0 else 1)))


def test_rain_may_stop():
    feed = Feed({"id": "integer", "rain": "float"})
    wet = [{"id": n, "rain": n / 50 * (n < 17)} for n in range(60)]
    feed.publish(wet)
    for _ in range(3):
        feed.publish(before=wet, after=wet)
    assert not [told for told in feed.told(before=wet, after=[row | {"rain": 0} for row in wet]) if "zero" in told]


def test_stock_that_is_keyed_by_day_may_be_as_it_was():
    feed = Feed({"day": "date", "sku": "integer", "name": "text", "units": "integer"}, key=("day", "sku"))
    for day in range(1, 7):
        rows = [{"day": f"2026-03-0{day}", "sku": n, "name": f"Item {n}", "units": 50 + n} for n in range(100)]
        assert not feed.publish(rows)


def test_a_window_may_lose_one_day_as_it_gains_another():
    feed = Feed({"id": "integer", "day": "text"})
    feed.publish([{"id": n, "day": f"{10 + n // 25} Mar"} for n in range(200)])
    assert not feed.told([{"id": 200 + n, "day": "18 Mar"} for n in range(25)], vanished=("day", "10 Mar", 25))
    assert feed.told([{"id": 200 + n, "day": "17 Mar"} for n in range(25)], vanished=("day", "10 Mar", 25))


def test_the_first_weekend_may_be_quiet_but_not_a_weekday():
    feed = Feed(SALES)
    trade(feed, 4)
    assert feed.told(sales(4, rows=30))
    trade(feed, 1)
    assert not feed.publish(sales(5, rows=30))
    assert not feed.publish([row for row in sales(6) if row["shop"] != "Online"])


def test_one_more_label_that_replaces_none_passes(shop):
    assert not shop.told(sales(9, shop=lambda row: "Harbour" if row["id"] % 7 == 0 else row["shop"]))


def test_of_equal_groups_that_are_missing_the_same_one_is_always_named():
    feed = Feed({"id": "integer", "shop": "text"})
    rows = [{"id": n, "shop": f"Shop {chr(65 + n % 20)}"} for n in range(2000)]
    for _ in range(9):
        feed.publish(rows)
    (told,) = feed.told([row for row in rows if row["shop"] < "Shop N"])
    assert "lacks a value" in told and '"Shop N"' in told


def test_a_surprise_that_does_not_recur_wears_off(shop):
    assert trade(shop, 1, total=nothing)
    assert not trade(shop, 20) and not shop.told(sales(shop.day, total=nothing))
    assert not trade(shop, 15) and shop.told(sales(shop.day, total=nothing))


def test_a_leap_of_published_values_wears_off_too():
    feed, old = Feed(SALES), sales(0, rows=50)
    new = [row | {"total": cents(row)} for row in old]
    feed.publish(old)
    assert feed.publish(before=old, after=new)
    assert not feed.told(sales(2, rows=50, total=cents))
    for _ in range(35):
        feed.publish(before=new, after=new)
    assert feed.told(before=new, after=[row | {"total": cents(row)} for row in new])


@pytest.mark.parametrize(("step", "quiet"), [(timedelta(days=1), 30), (timedelta(hours=1), 60)])
def test_a_surprise_that_recurs_within_five_weeks_stays_known(step, quiet):
    feed = Feed(SALES, step=step)
    trade(feed, 6)
    assert trade(feed, 1, total=nothing)
    assert not (trade(feed, quiet) or trade(feed, 1, total=nothing) or trade(feed, 40) or trade(feed, 1, total=nothing))


def test_after_a_lasting_change_of_unit_the_old_one_is_unusual(shop):
    assert trade(shop, 7, total=cents) == 1
    assert "total is about 1/100 of what is usual" in shop.told(sales(shop.day))[0]
    assert not trade(shop, 40, total=cents)


def test_forgetting_reaches_what_is_on_probation(shop):
    trade(shop, 1, shop=lambda row: row["shop"].upper())
    kept = Profile(norm=shop.norm).without_values(lambda label: label.lower() == "north", ())
    assert "north" not in kept.model_dump_json().lower() and kept.norm.columns["shop"].probations


def test_a_backfill_teaches_no_dates(shop):
    assert not shop.publish(sales(-300), series=None, is_backfill=True)
    assert "far from where the last pull ended" in shop.told(sales(-700))[0]


def test_pulls_that_are_too_small_to_judge_teach_nothing(shop):
    for _ in range(2):
        assert not shop.publish(sales(shop.day, rows=4, total=cents), series=None)
    assert "about 100 times" in shop.told(sales(shop.day, rows=8, total=cents), series=None)[0]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"member": lambda row: not row["member"]}, "member has one of its values in"),
        ({"member": lambda row: False}, "member has one of its values in"),
        ({"pay": lambda row: "card"}, "pay has one of its values in 100.0% of the new rows"),
        ({"shop": lambda row: "#REF!" if row["id"] % 16 == 0 else row["shop"]}, "stand for a missing value"),
        ({"shop": lambda row: "\\N" if row["id"] % 16 == 0 else row["shop"]}, "stand for a missing value"),
        ({"total": lambda row: row["price"]}, "total "),
        ({"at": lambda row: "2026-11-03" + row["at"][10:]}, "day and month swapped"),
        (
            {"at": lambda row: row["at"].replace(row["at"][10:13], " 09") if row["at"][11:] > "18" else row["at"]},
            "at is",
        ),
        (
            {"shop": lambda row: row["shop"].replace("North", "Nord")},
            '"Nord", while "North" is gone. Was a label renamed',
        ),
        ({"total": cents}, "total is about 100 times what is usual"),
    ],
)
def test_damage_to_new_rows_is_told_for_what_it_is(shop, changes, words):
    (told,) = shop.told(sales(9, **changes))
    assert words in told


def test_a_few_twins_do_not_hide_a_large_pull_that_comes_again(shop):
    again = [row | {"id": row["id"] + 5000} for row in sales(8)[:120]] + sales(9, rows=80)
    found = shop.review(again, inserted=700, count_twins=lambda columns: 0.01).anomalies
    assert [anomaly.trait for anomaly in found] == ["again"]


def test_an_export_that_is_capped_below_half_its_steady_size_is_held(shop):
    assert "The pull brought 90 rows" in shop.told(sales(9, rows=90))[0]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda row: {"member": not row["member"]}, "member has exchanged its values"),
        (lambda row: {"pay": "card"}, "pay has turned into the value that all others have"),
        (lambda row: {"at": "2026-03-03 00:10:00"}, "at has turned into the value that all others have"),
    ],
)
def test_a_column_that_is_reversed_or_reset_throughout_is_held_on_the_second_run(change, words):
    feed, rows = Feed(SALES), sales(0)
    feed.publish(rows)
    (told,) = feed.told(before=rows, after=[row | change(row) for row in rows])
    assert words in told


@pytest.mark.parametrize("bounds", [(0, 2), (2,), (0, 0), (1, 7)])
def test_numbers_of_some_size_are_as_many_as_the_places_that_have_them(bounds):
    values = Values(Field("n", "float"), [0, 1, -1, 2, -2, 2, 0.5, None, -7, 9, 1e300])
    assert values.count(SizeWithin(*bounds)) == len(values.places(SizeWithin(*bounds)))
