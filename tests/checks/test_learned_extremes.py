"""No values, however odd, make the learned measures fail, or teach what cannot be stored."""

from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from pipeline.learning.column_values import Values
from pipeline.learning.observations import Field, PullSample
from pipeline.learning.pictures import distribution, figures_of
from pipeline.learning.pull_review import PullReview
from pipeline.profiles import Norm

ODD = {
    "text": ["", " ", "a", "A b", "0", "12", "n/a", "é" * 300, "2026-01-01", "x-1"],
    "integer": [0, 1, -1, 7, 100, 9999, 2**63 - 1, -(2**63), 2026, 31],
    "float": [0.0, 0.5, -0.25, 1e308, -1e308, 5e-324, 1e-7, 100.0, 3.14159, 1e15],
    "boolean": [True, False],
    "date": ["0001-01-01", "1970-01-01", "2026-03-07", "2026-03-09", "9999-12-31"],
    "timestamp": ["0001-01-01 00:00:00", "2026-03-07 12:30:00.500000", "2026-03-09 23:00:00", "9999-12-31 23:59:59"],
    "json": ["{}", "[1]", "null"],
}


def some_rows(random, fields, rows):
    pools = {f.name: random.choices([None, *ODD[f.type]], k=random.choice([1, 1, 2, 3, 12])) for f in fields}
    return {name: random.choices(pool, k=rows) for name, pool in pools.items()} if rows else {}


@pytest.mark.parametrize("seed", range(12))
def test_any_pulls_can_be_judged_pictured_and_learned(seed):
    random, norm = Random(seed), Norm()
    fields = [Field(kind, kind, "as ever", is_sensitive=random.random() < 0.2) for kind in ODD]
    for day in range(15):
        inserted, updated = (random.choice([0, 1, 6, 40]) for _ in range(2))
        new, before, after = (some_rows(random, fields, rows) for rows in (inserted, updated, updated))
        pull = PullSample(
            new,
            before,
            after,
            rows=inserted + updated,
            inserted=inserted,
            updated=updated,
            matched=updated,
            published=50,
            series=random.choice(["partial", "complete", None]),
            seen_at=datetime(2026, 3, 2, tzinfo=UTC) + timedelta(day),
        )
        review = PullReview(fields, pull, norm)
        assert all(anomaly.statement and anomaly.among for anomaly in review.anomalies)
        for field in fields if inserted and updated else ():
            old, now = Values(field, before[field.name]), Values(field, new[field.name])
            assert figures_of(now).rows == inserted
            picture = distribution(old, now, of_updates=False, may_quote=not field.is_sensitive)
            assert all(0 <= bar.after <= 1 for bar in picture.bars)
        norm = Norm.model_validate_json(review.teach(norm).model_dump_json())
