"""The database is spared the search for duplicates only where there can be none."""

import pyarrow as pa

from pipeline.run import seen_keys
from pipeline.run.seen_keys import SeenKeys
from pipeline.store.shapes import Shape


def may_repeat(*chunks, kind="text"):
    keys = SeenKeys(Shape(name="t", columns={"a": kind, "b": "integer"}, key=("a", "b")))
    for chunk in chunks:
        keys.note(pa.table(list(zip(*chunk, strict=True)), ["a", "b"]))
    return keys.may_repeat()


def test_distinct_keys_are_known_not_to_repeat():
    assert not may_repeat([("x", 11), ("x1", 1)], [("", 1), (None, 1)])
    assert not may_repeat()


def test_a_repeat_is_seen_within_a_chunk_and_between_chunks():
    assert may_repeat([("x", 1), ("y", 2), ("x", 1)])
    assert may_repeat([("x", 1)], [("y", 2)], [("x", 1)])


def test_floats_are_left_to_the_database():
    assert may_repeat([(0.0, 1), (-0.0, 1)], kind="float")


def test_a_pull_past_the_limit_is_left_to_the_database(monkeypatch):
    monkeypatch.setattr(seen_keys, "_MOST_KEYS", 2)
    assert may_repeat([("x", 1), ("y", 2)], [("x", 1)])
