"""JSON read by column gives what the standard library gives, and nothing where that finds a fault."""

from decimal import Decimal
from random import Random

import pyarrow as pa
import pytest

from pipeline.sources.files import documents
from pipeline.sources.files.documents import parse_line
from pipeline.sources.json_columns import REFUSALS, JsonValues
from pipeline.sources.nested import Flattener
from pipeline.sources.python_values import Values, values_table
from pipeline.sources.typed_columns import as_texts
from tests.sources.test_file_layout import chunks, stop

SCALARS = [
    *("0", "-0", "7", "-12", "9223372036854775808", "1.10", "-0.0", "0.00000010", "1e3", "2.5E-7", "-Infinity"),
    *("true", "false", "null", "NaN", '""', '"null"', '"é😀"', r'"\u00e9\ud83d\ude00"', r'"\ud83d"', r'"\ude00"'),
    *(r'"a\"b"', r'"C:\\"', r'"\\\":{["', r'"\n\u0000\/"', '"2024-01-01T10:00:00Z"', '"}, {"'),
]
NAMES = ['"a"', '"b"', '"c"', '"a.b"', '""', r'"q\":"', '"é"']
TYPOS = [*'{}[]":,\\ 0-.ex\t\x01', "", "", '","', r'"\u0061":1,', '"a":1,']


def value(random, kinds, depth):
    def spaced(text):
        return random.choice(["", "", " ", " \t"]) + text + random.choice(["", "", "", " "])

    if depth and (depth > 2 or random.random() < 0.75):
        return random.choice(kinds)
    if depth and random.random() < 0.3:
        return f"[{','.join(spaced(value(random, kinds, depth + 1)) for _ in range(random.randrange(3)))}]"
    names = random.sample(NAMES, random.randrange(4))
    return "{" + (",".join(f"{spaced(n)}:{spaced(value(random, kinds, depth + 1))}" for n in names) or spaced("")) + "}"


def flattened(records, expected):
    try:
        columns = Flattener(expected).columns(records())
        table = as_texts(values_table(columns, len(records()), keeps_integers=True))
    except REFUSALS:
        return None
    real = [values.are([float, Decimal]).tolist() for values in columns.values()]
    return table.schema.to_string(), table.to_pydict(), real


def both_ways(lines, expected):
    by_column = flattened(lambda: JsonValues(pa.array(lines)), expected)
    return by_column, flattened(lambda: Values([parse_line(line, 1) for line in lines]), expected)


@pytest.mark.parametrize("expected", [[], ["a", "b.c"], ["a.b", "c", "c.a"]])
def test_any_records_read_alike_by_column_and_one_by_one(expected):
    random = Random(len(expected))
    for _ in range(20):
        kinds = random.sample(SCALARS, random.randint(1, 4))
        lines = [value(random, kinds, 0) for _ in range(random.randint(1, 6))]
        by_column, one_by_one = both_ways(lines, expected)
        assert by_column == one_by_one, lines


def test_a_typo_is_refused_or_read_as_the_standard_library_reads_it():
    random, refused = Random(1), 0
    for _ in range(300):
        kinds = random.sample(SCALARS, 2)
        lines = [value(random, kinds, 0) for _ in range(2)]
        for number in random.choices([0, 1], k=random.randint(1, 2)):
            line, at = lines[number], random.randrange(len(lines[number]))
            lines[number] = (line[:at] + random.choice(TYPOS) + line[at + random.randrange(2) :]).strip(" \t") or "{"
        by_column, one_by_one = both_ways(lines, [])
        assert by_column in (None, one_by_one), lines
        refused += by_column is None
    assert 100 < refused < 280


@pytest.mark.parametrize("block", [7, 90, 1 << 22])
def test_a_document_has_the_records_of_its_lines_wherever_a_block_ends(local, monkeypatch, block):
    monkeypatch.setattr(documents, "_BLOCK", block)
    random = Random(block)
    lines = [f'{{"n":{n},"v":{value(random, SCALARS, 1)}}}' for n in range(25)]
    lines[11] = "null"

    def records(content, name, **settings):
        return [
            record for chunk in chunks(local, content, name, ["n", "v"], **settings) for record, _ in chunk.filled()
        ]

    wanted, listed = records("\n".join(lines), "o.jsonl"), " ,\n".join(lines)
    assert len(wanted) == 25
    assert records(f"[{listed}]", "o.json") == records(" ".join(lines), "o.json") == wanted
    assert records(f'{{"a":[{lines[0]}],"b":[{listed}],"c":[{lines[1]}]}}', "o.json", records="b") == wanted
    for typo in (listed.replace(' ,\n{"n":20', '\n{"n":20'), listed.replace('"n":20', '"n":020')):
        assert "line 21 is cut off, or is not valid JSON" in stop(local, f"[{typo}]", "o.json")
