import csv
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow.parquet
import pytest

from pipeline.steward.dictionary import dictionary
from tests.conftest import PEOPLE

KINDS = ["text", "integer", "float", "decimal", "boolean", "date", "timestamp", "json"]


@pytest.fixture
def typed(project):
    project.define(
        settings={"views": {"v": "v.sql"}}, t={"columns": {"id": "integer"} | {f"a_{kind}": kind for kind in KINDS}}
    )
    project.write("datasets/shop/v.sql", f"SELECT id, a_{', a_'.join(KINDS)} FROM {{{{ ref('t') }}}} AS t ORDER BY id")
    row = (1, "Zoë", -(2**53) - 1, -0.5, "-1.25", "yes", "2025-01-02", "2025-01-02T03:04:05.5+01:00", '{"a": [1]}')
    project.fill("t", f"id, a_{', a_'.join(KINDS)}", [row, (2, *[None] * 8)])
    project.run()
    return project


@pytest.mark.parametrize("name", ["t", "v"])
def test_each_format_keeps_each_type(typed, name):
    for suffix in ("csv", "jsonl", "parquet"):
        assert typed.json("export", "shop", name, "-o", typed.root / f"out.{suffix}")["rows"] == 2
    assert typed.read("out.csv").splitlines()[1:] == [
        '1,Zoë,-9007199254740993,-0.5,-1.25,true,2025-01-02,2025-01-02T02:04:05.500000Z,"{""a"":[1]}"',
        "2,,,,,,,,",
    ]
    assert typed.read("out.jsonl").splitlines()[0] == (
        '{"id": 1, "a_text": "Zoë", "a_integer": -9007199254740993, "a_float": -0.5, "a_decimal": -1.25,'
        ' "a_boolean": true,'
        ' "a_date": "2025-01-02", "a_timestamp": "2025-01-02T02:04:05.500000Z", "a_json": {"a":[1]}}'
    )
    first, second = (list(row.values()) for row in pyarrow.parquet.read_table(typed.root / "out.parquet").to_pylist())
    assert first == [
        1,
        "Zoë",
        -(2**53) - 1,
        -0.5,
        Decimal("-1.25"),
        True,
        date(2025, 1, 2),
        datetime(2025, 1, 2, 2, 4, 5, 500000, UTC),
        '{"a":[1]}',
    ]
    assert second == [2, *[None] * 8]


def test_text_that_a_spreadsheet_would_run_stays_text(project):
    values = ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", " =1", "-5", "a=b"]
    project.define(t={"columns": {"id": "integer", "=v": "text"}})
    project.fill("t", 'id, "=v"', enumerate(values))
    project.run()
    project.cli("export", "shop", "t", "-o", project.root / "out.csv")
    cells = [row[1] for row in csv.reader((project.root / "out.csv").open(newline=""))]
    assert cells == ["'=v", *(f"'{value}" for value in values[:6]), "-5", "a=b"]


def test_a_wrong_request_leaves_an_earlier_file_alone(people):
    people.write("out.csv", "earlier")
    assert "Did you mean people?" in people.cli("export", "shop", "peple", "-o", people.root / "out.csv", code=2).output
    assert "must end in" in people.cli("export", "shop", "people", "-o", people.root / "out.xls", code=2).output
    assert people.read("out.csv") == "earlier"


def test_the_dictionary_has_each_column_of_a_view_with_its_type(project):
    def publish(**name):
        view = {"sql": "v.sql", "columns": {"odd": "Every other."}, "types": {"told": "date"}}
        project.define(
            settings={"views": {"v": view}}, t={"columns": {"id": "integer", "name": {"type": "text"} | name}}
        )

    select = "id, upper(name) AS loud, id % 2 = 1 AS odd, {{ now() }} AS at, NULL AS told, promoted_by"
    project.write("datasets/shop/v.sql", f"SELECT {select} FROM {{{{ ref('t') }}}}, {{{{ ref('_versions') }}}}")
    project.fill("t", "id, name", [(1, "Ann")])
    publish()
    project.run()
    project.run("unchanged", full=True)
    publish(sensitive=True)
    expected = [
        ("at", "timestamp", "", False),
        ("id", "integer", "", False),
        ("loud", "text", "", True),
        ("odd", "boolean", "Every other.", False),
        ("promoted_by", "text", "", False),
        ("told", "date", "", False),
    ]
    shown = dictionary(project.workspace, "shop").relations[-1].columns
    assert sorted((c.column_name, c.type, c.description, c.sensitive) for c in shown) == expected
    project.run()
    listed = "SELECT column_name, type, description, sensitive FROM _dictionary WHERE table_name = 'v' ORDER BY 1"
    assert project.query(listed)[1:] == expected


def test_analysts_can_query_the_data_dictionary(people):
    columns = {"id": "integer", "name": PEOPLE["columns"]["name"] | {"description": "In full."}}
    people.define(people={"description": "Everyone.", "grain": "One person.", "columns": columns})
    people.run()
    assert people.query(
        "SELECT column_name, type, description, grain, is_key FROM _dictionary ORDER BY column_name"
    ) == [
        ("", "table", "Everyone.", "One person.", False),
        ("id", "integer", "", "", True),
        ("name", "text", "In full.", "", False),
    ]
    assert people.json("export", "shop", "_dictionary", "-o", people.root / "d.csv")["rows"] == 3


def test_a_view_is_exact_and_has_the_types_of_its_version(project):
    def written(view, *options):
        project.cli("export", "shop", view, *options, "-o", project.root / "out.csv")
        return project.read("out.csv").split()

    project.write("datasets/shop/v.sql", "SELECT * FROM {{ ref('t') }} ORDER BY id")
    project.write("datasets/shop/w.sql", "SELECT sum(price) AS total, count(*) > 1 AS many FROM {{ ref('t') }}")
    project.fill("t", "id, n, price", [(1, 3, "0.1"), (2, 4, "0.2")])
    settings = {"views": {"v": "v.sql", "w": "w.sql"}, "checks": {"contract_change": "off"}}
    for kind in ("integer", "float"):
        project.define(settings=settings, t={"columns": {"id": "integer", "n": kind, "price": "decimal"}})
        project.run()
    assert written("v", "--as-of", 1) == ["id,n,price,_version", "1,3,0.1,1", "2,4,0.2,1"]
    assert written("w") == written("w", "--as-of", 1) == ["total,many", "0.3,true"]


def test_a_views_values_that_no_column_could_hold_are_exported_whole(project):
    odd, expected = ("x'00ff'", "\\x00ff") if project.database == "sqlite" else ("sum(9223372036854775807)", 2**64 - 2)
    project.write("datasets/shop/v.sql", f"SELECT {odd} AS odd, count(*) AS n FROM {{{{ ref('t') }}}}")
    project.fill("t", "id", [(1,), (2,)])
    project.define(settings={"views": {"v": "v.sql"}}, t={"columns": {"id": "integer"}})
    project.run()
    project.cli("export", "shop", "v", "-o", project.root / "out.csv")
    assert project.read("out.csv").split() == ["odd,n", f"{expected},2"]
