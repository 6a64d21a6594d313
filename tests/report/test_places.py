import pytest

from pipeline.places import Place, place_in_pull


def test_a_file_may_have_a_comma_in_its_name():
    assert Place.from_stored("north, south.csv, line 8") == ("north, south.csv", "line 8")


@pytest.mark.parametrize("text", ["a.json, record 2", "A.JSONL.gz, line 2", "a.parquet, row 2", place_in_pull(1234)])
def test_documents_and_pulls_have_named_fields(text):
    assert Place.from_stored(text).has_named_fields


@pytest.mark.parametrize("text", ["a.csv, line 2", "a.xlsx, row 2", "a.json, b.csv, line 2", "a, line 2", "a.json", ""])
def test_any_other_place_may_have_shifted_cells(text):
    assert not Place.from_stored(text).has_named_fields


@pytest.mark.parametrize("text", ["a.json, line 2", "a.json, row 2", "a.parquet, line 2", "a.jsonl, table line 2"])
def test_a_table_that_is_named_like_a_document_may_have_shifted_cells_also_in_an_older_entry(text):
    assert not Place.from_stored(text).has_named_fields
