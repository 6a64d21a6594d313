"""A day's routine versions share one entry of the changelog, with the latest warning on each topic."""

from pipeline.store.state import Summary


def test_a_later_warning_replaces_only_the_one_on_its_topic():
    earlier = Summary(warnings=["code_1 is empty in 3 rows", "code_2 is empty in 1 row"], topics=["one", "two"])
    later = Summary(warnings=["code_2 is empty in 5 rows"], topics=["two"])
    both = earlier.followed_by(later).followed_by(later)
    assert both.warnings == ["code_1 is empty in 3 rows", "code_2 is empty in 5 rows"]


def test_the_warnings_of_an_entry_from_format_1_stay():
    both = Summary(warnings=["old"]).followed_by(Summary(warnings=["new"], topics=["one"]))
    assert both.followed_by(Summary()).warnings == ["old", "new"]
