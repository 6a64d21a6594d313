import pytest

from pipeline import api
from tests.support.harness import counts, found

TOWNS = {"columns": {"id": "integer", "state": "text", "size": {"type": "integer", "required": True}}}
SHOPS = {"columns": {"id": "integer", "town": {"type": "integer", "references": "towns.id"}}}
LENIENT = {"checks": {"quarantine_limit": "off"}}


def towns(project, rows, write="mirror", **more):
    project.define(settings=LENIENT, towns=TOWNS | {"write": write}, **more)
    project.fill("towns", "id, state, size", rows)
    return project


def correct(project, *arguments, code=0):
    return project.cli("correct", "shop", *arguments, code=code).output


def withdraw(project, number, code=0):
    return project.cli("corrections", "shop", "--withdraw", number, code=code).output


def in_force(project):
    return [(c.number, c.row, c.change, c.rows) for c in api.corrections("shop", workspace=project.root)]


@pytest.mark.parametrize("write", ["mirror", "merge", "append"])
def test_a_correction_needs_no_source_lasts_and_can_be_withdrawn(project, write):
    rows = [(1, "Ohio", 5), (2, "Utah", "n/a"), (3, "Iowa", 7)]
    towns(project, rows, write).run()
    before = project.contents()
    project.source.unlink()
    assert "towns: 1 added" in correct(project, "towns", 2, "--set", "size=6", "--note", "By phone.")
    assert "towns: 1 updated" in correct(project, "towns", 3, "--set", "state=Idaho")
    corrected = [(1, "Ohio", 5), (2, "Utah", 6), (3, "Idaho", 7)]
    assert (project.rows("towns"), project.reasons()) == (corrected, [])
    assert "By phone." in project.changelog and "size is set (correction 1)" in project.changelog
    assert project.query("SELECT kind, note FROM _versions WHERE version = 2") == [("correction", "By phone.")]
    assert project.query("SELECT wrong_value, new_value, note FROM _corrections WHERE number = 1") == [
        ("n/a", "6", "By phone.")
    ]

    towns(project, rows, write)
    assert project.run("unchanged", full=True).findings == []
    project.source.unlink()
    project.cli("corrections", "shop", "--withdraw", 1, "--withdraw", 2)
    assert project.contents() == before | {"version": 4}
    assert in_force(project) == [] == project.query("SELECT * FROM _corrected_rows")


def test_the_source_wins_only_where_it_changes_the_corrected_value(project):
    towns(project, [(1, "Ohio", None), (2, "Utah", None), (3, "Iowa", 7)]).run()
    for key in (1, 2, 3):
        api.correct("shop", "towns", key, values={"size": 10 * key}, workspace=project.root)
    record = towns(project, [(1, "Maine", None), (2, "Utah", 21), (3, "Iowa", 30)]).run()
    assert project.rows("towns") == [(1, "Maine", 10), (2, "Utah", 21), (3, "Iowa", 30)]
    assert found(record) == [("source_wins", "warn")]
    assert [example.key for example in record.findings[0].examples] == [{"id": 2}, {"id": 3}]
    assert "That ends corrections 2 and 3." in project.changelog
    assert in_force(project) == [(1, "id 1", 'size empty -> "10"', 1)]
    # What comes back is the source's latest record, and not the one that was corrected.
    withdraw(project, 1)
    assert '"Maine"' in project.value("SELECT record FROM _quarantine")


def test_withdrawing_brings_back_the_row_that_a_bad_update_had_left_published(project):
    towns(project, [(1, "Ohio", 5), (2, "Utah", 6), (3, "Iowa", 7)]).run()
    towns(project, [(1, "Maine", None), (2, "Utah", None), (3, "Iowa", None)]).run()
    before = project.contents()
    correct(project, "towns", 1, "--set", "size=50")
    correct(project, "towns", 1, "--set", "size=51")
    correct(project, "towns", 2, "--set", "size=6")
    correct(project, "towns", 3, "--dismiss")
    assert project.rows("towns") == [(1, "Maine", 51), (2, "Utah", 6)]
    record = api.withdraw("shop", 2, 3, 4, workspace=project.root)
    assert project.contents() == before | {"version": 7} and record.tables["towns"].balanced
    project.run("unchanged", full=True)


def test_what_is_wrong_or_makes_a_row_bad_changes_nothing(project):
    towns(project, [(1, "Ohio", 5), (2, "Utah", None)], shops=SHOPS)
    project.fill("shops", "id, town", [(1, 1), (2, 1)])
    project.run()
    before = project.contents()
    for arguments, code, said in [
        (("towns", 9, "--set", "size=1"), 2, "towns has no row with id 9"),
        (("towns", 2, "--set", "size=many"), 2, 'size "many" is not a whole number'),
        (("towns", 1, "--set", "size="), 2, "size is required"),
        (("towns", 1, "--set", "sise=1"), 2, "Did you mean size?"),
        (("towns", 1, "--set", "size=5"), 2, "nothing to correct"),
        (("towns", 2, "--waive", "missing"), 2, "cannot be waived"),
        (("towns", "--replace", "state=Texas", "--with", "Ohio"), 3, "No row of towns has that value"),
        (("shops", 1, "--set", "town=9"), 3, "The row would be set aside: town is not in towns"),
        (("shops", 1, "--set", "id=2"), 3, "another row has the same key"),
        (("towns", 1, "--dismiss"), 3, "rows of shops refer to it"),
    ]:
        assert said in correct(project, *arguments, code=code)
    assert project.contents() == before and in_force(project) == []
    assert project.json("status")[0]["condition"] == "well"


def test_a_corrected_parent_releases_its_children_and_models_follow(project):
    total = {"model": "total.sql", "columns": {"id": "integer", "shops": "integer"}}
    project.write(
        "datasets/shop/total.sql", "SELECT town AS id, count(*) AS shops FROM {{ ref('shops') }} AS s GROUP BY 1"
    )
    towns(project, [(1, "Ohio", 5), (2, "Utah", None)], shops=SHOPS, total=total)
    project.fill("shops", "id, town", [(1, 1), (2, 2), (3, 2)])
    project.run()
    correct(project, "towns", 2, "--set", "size=6")
    assert (project.rows("total"), project.reasons()) == ([(1, 1), (2, 2)], [])
    assert "Correct shops instead" in correct(project, "total", 1, "--set", "shops=9", code=2)
    assert "rows of shops refer to it" in withdraw(project, 1, code=3)
    project.run("unchanged", full=True)


def test_a_replacement_covers_published_set_aside_and_later_rows(project):
    rows = [(1, "Califronia", 5), (2, "California", 6), (3, "Califronia", None), (4, "Ohio", "n/a")]
    towns(project, rows).run()
    assert "still set aside: size is missing" in correct(
        project, "towns", "--replace", "state=Califronia", "--with", "California"
    )
    correct(project, "towns", "--replace", "size=n/a", "--with", "0")
    correct(project, "towns", 3, "--set", "size=7")
    towns(project, [*rows, (5, "Califronia", 8)]).run()
    assert [state for _, state, _ in project.rows("towns")] == ["California"] * 3 + ["Ohio", "California"]
    assert in_force(project)[-1] == (1, "any", 'state "Califronia" -> "California"', 3)
    withdraw(project, 1)
    assert project.rows("towns") == [
        (1, "Califronia", 5),
        (2, "California", 6),
        (3, "Califronia", 7),
        (4, "Ohio", 0),
        (5, "Califronia", 8),
    ]
    project.run("unchanged", full=True)
    correct(project, "towns", "--replace", "size=0", "--with", "1")
    assert project.rows("towns")[3] == (4, "Ohio", 1)
    project.run("unchanged", full=True)


def test_a_dismissed_row_stays_out_whatever_the_source_sends(project):
    project.configure(chunk_rows=2)  # So that records are known again.
    rows = [(1, "Ohio", 5), (2, "Test", None), (3, "Test", 1), (4, "Iowa", 7)]
    towns(project, rows).run()
    correct(project, "towns", 2, "--dismiss")
    assert "towns: 1 removed" in correct(project, "towns", 3, "--dismiss")
    for size in (8, 9):
        rows[3] = (4, "Iowa", size)
        assert counts(towns(project, rows).run(), "towns") == {"read": 4, "updated": 1, "unchanged": 1, "filtered": 2}
    rows[1] = (2, "Test", 2)
    towns(project, rows).run()
    project.run("unchanged", full=True)
    assert (project.rows("towns"), project.reasons()) == ([(1, "Ohio", 5), (4, "Iowa", 9)], [])
    withdraw(project, 1)
    assert (2, "Test", 2) in project.rows("towns")


def test_a_key_that_is_missing_unfit_repeated_or_wrong_can_be_put_right(project):
    rows = [
        (None, "Ohio", 1),
        ("2O", "Utah", 2),
        (3, "Iowa", 3),
        (3, "Idaho", 4),
        (5, "Maine", 5),
        (6, "A", 6),
        (6, "B", 6),
    ]
    towns(project, rows).run()
    entries = {row["values"]["state"]: row["entry"] for row in project.json("quarantine", "shop")["rows"]}
    correct(project, "towns", "--entry", entries["Ohio"], "--set", "id=1")
    correct(project, "towns", "2O", "--set", "id=2")
    assert entries["Idaho"] in correct(project, "towns", 3, "--set", "id=4", code=2)
    correct(project, "towns", "--entry", entries["Idaho"], "--set", "id=5", code=3)
    correct(project, "towns", "--entry", entries["Idaho"], "--set", "id=4")
    correct(project, "towns", 5, "--set", "id=50")
    correct(project, "towns", "--entry", entries["A"], "--dismiss")
    correct(project, "towns", 3, "--dismiss")
    expected = [(1, "Ohio", 1), (2, "Utah", 2), (4, "Idaho", 4), (6, "B", 6), (50, "Maine", 5)]
    assert (project.rows("towns"), project.reasons()) == (expected, [])
    project.run("unchanged", full=True)
    withdraw(project, 4)
    withdraw(project, 5)
    assert "still set aside" in correct(project, "towns", 6, "--set", "size=60")
    assert project.rows("towns")[3:] == [(5, "Maine", 5), (6, "B", 6)]
    assert project.reasons() == ["another row has the same key and other content"]


@pytest.mark.parametrize("how", [["--dismiss"], ["--set", "id=9"]])
def test_one_of_three_rivals_comes_back_into_their_conflict(local, how):
    towns(local, [(1, "A", 1), (1, "B", 2), (1, "C", 3), (2, "D", 4)]).run()
    before = local.contents()
    correct(local, "towns", "--entry", local.value("SELECT min(entry) FROM _quarantine"), *how)
    withdraw(local, 1)
    assert local.contents() == before | {"version": 3}


def test_rows_without_a_key_are_corrected_in_the_files_that_brought_them(project):
    project.define(
        {"type": "file", "path": "inbox/*.csv"},
        LENIENT,
        sales={"write": "merge", "key": None, "columns": {"item": "text", "price": "integer"}},
    )
    project.write("inbox/1.csv", "item,price\npen,1\npen,1\ncup,free\nink,3\n")
    project.run()
    before = project.contents()
    entry = project.json("quarantine", "shop")["rows"][0]["entry"]
    correct(project, "sales", "--entry", entry, "--set", "price=0")
    correct(
        project,
        "sales",
        project.value("SELECT min(_key) FROM sales WHERE item = 'pen'"),
        "--set",
        "price=3",
        "--set",
        "item=ink",
    )
    assert sorted(row[:2] for row in project.rows("sales")) == [("cup", 0), *[("ink", 3)] * 3]
    project.run("unchanged", full=True)
    project.cli("corrections", "shop", "--withdraw", 1, "--withdraw", 2, "--withdraw", 3)
    assert project.contents() == before | {"version": 4}


def test_a_correction_publishes_nothing_that_waits(people):
    people.sql("DELETE FROM people WHERE id > 50")
    people.run("held")
    assert "Run 2 was waiting" in correct(people, "people", 1, "--set", "name=Ada")
    assert len(people.rows("people")) == 100
    people.cli("approve", "shop", 2, code=2)
    people.run("held")
    correct(people, "people", 1, "--set", "id=2", code=3)
    people.cli("approve", "shop")
    assert people.rows("people")[0] == (1, "Ada")
    people.define(
        people={"columns": {"id": "integer", "name": {"type": "text", "required": True, "null_markers": ["-"]}}}
    )
    assert "Publish them with" in correct(people, "people", 2, "--set", "name=Bo", code=2)


def test_a_rollback_takes_corrections_back_and_brings_them_again(project):
    towns(project, [(1, "Ohio", 5), (2, "Utah", None)]).run()
    before = project.contents()
    correct(project, "towns", 2, "--set", "size=6")
    project.cli("rollback", "shop", "--to", 1)
    assert project.contents() == before | {"version": 3} and in_force(project) == []
    project.run("unchanged", full=True)
    project.cli("rollback", "shop", "--to", 2)
    project.run("unchanged", full=True)
    assert in_force(project) == [(1, "id 2", 'size empty -> "6"', 1)]
    correct(project, "towns", 2, "--set", "size=7")
    assert in_force(project) == [(2, "id 2", 'size empty -> "7"', 1)]


def test_sensitive_values_stay_masked_and_are_forgotten(project):
    columns = {"id": "integer", "email": {"type": "text", "sensitive": True}, "age": "integer"}
    project.define(settings=LENIENT, people={"write": "merge", "columns": columns})
    rows = [(1, "ann@old.example", 30), (2, "bob@old.example", "x"), (3, "cy@old.example", 1), (4, "di@x.example", 2)]
    project.fill("people", "id, email, age", rows)
    project.run()
    said = correct(project, "people", 1, "--set", "email=ann@new.example", "--note", "Not Ann@old.example.")
    said += correct(project, "people", 1, "--set", "email=ann@newer.example", "--set", "id=10")
    said += correct(project, "people", 2, "--dismiss")
    said += correct(project, "people", "--replace", "email=cy@old.example", "--with", "cy@new.example")
    said += correct(project, "people", 4, "--set", "age=3")
    said += project.cli("corrections", "shop").output + project.cli("corrections", "shop", "--json").output
    assert r"Not \*\*\*." in project.changelog and "@" not in said + project.changelog + project.log
    assert "ann@newer.example" in project.cli("corrections", "shop", "--reveal").output

    for key in (10, 2, 3):
        project.cli("forget", "shop", "people", key)
    project.run(None, full=True)
    assert project.rows("people") == [(4, "di@x.example", 3)]
    tables = {
        "_corrections": "row_match, wrong_value, new_value, note",
        "_corrected_rows": "*",
        "_quarantine": "*",
        "people": "*",
    }
    left = str(
        [
            project.query(f"SELECT {columns} FROM {past}{name}")
            for name, columns in tables.items()
            for past in ("", "_history_")
        ]
    )
    assert not any(name in left for name in ("ann@", "bob@", "cy@"))
    assert [number for number, *_ in in_force(project)] == [6]


def test_a_rule_is_waived_for_one_row_while_its_value_stays(local):
    local.suite(
        "towns", ("column_values_to_be_between", {"column": "size", "max_value": 100}, {"description": "small"})
    )
    towns(local, [(1, "Ohio", 5), (2, "Utah", 500), (3, "Iowa", 500)]).run()
    assert 'would be set aside: size breaks the rule "small"' in correct(local, "towns", 2, "--set", "size=400", code=3)
    assert "nothing to waive" in correct(local, "towns", 1, "--waive", "small", code=3)
    correct(local, "towns", 2, "--waive", "small")
    local.run("unchanged", full=True)
    assert [key for key, *_ in local.rows("towns")] == [1, 2]
    towns(local, [(1, "Ohio", 5), (2, "Utah", 900), (3, "Iowa", 500)]).run()
    assert local.rows("towns")[1] == (2, "Utah", 500) and len(local.reasons()) == 2


def test_a_record_that_cleaning_rejects_and_splits_is_put_right_row_by_row(local):
    local.write(
        "datasets/shop/clean.py",
        """
        def items(frame):
            out = frame.assign(item=frame["items"].str.split("+")).explode("item")
            return out.assign(price=out["price"] + "0", _reject=out["item"].map({"gun": "it is not for sale"}))
        """,
    )
    columns = {"id": "integer", "item": "text", "price": "integer"}
    lines = {"clean": "clean.items", "expects": ["id", "items", "price"], "key": ["id", "item"], "columns": columns}
    local.define(settings=LENIENT, lines=lines)
    local.fill("lines", "id, items, price", [(1, "pen+gun", "1"), (2, "cup+ink", "2")])
    local.run()
    correct(local, "lines", 1, "gun", "--set", "item=gum", "--waive", "for sale")
    correct(local, "lines", 2, "ink", "--set", "price=25")
    assert local.rows("lines") == [(1, "gum", 10), (1, "pen", 10), (2, "cup", 20), (2, "ink", 25)]
    local.run("unchanged", full=True)
    local.cli("corrections", "shop", "--withdraw", 1, "--withdraw", 2, "--withdraw", 3)
    assert local.rows("lines") == [(1, "pen", 10), (2, "cup", 20), (2, "ink", 20)]
    assert local.reasons() == ["it is not for sale"]


def test_a_correction_outlasts_a_cursor_and_a_new_contract_but_not_its_column_or_table(project):
    def define(key=("id",), **columns):
        table = {"write": "merge", "key": key, "expects": ["id", "seen", "state", "size"], "latest_by": "seen"}
        table["columns"] = {"id": "integer", "seen": "integer"} | columns
        project.define({"cursor": "seen"}, {"checks": {"contract_change": "off"}}, towns=table)

    define(state="text", size="integer")
    project.fill("towns", "id, seen INTEGER, state, size", [(1, 1, "Ohoi", 5), (2, 2, "Utah", 6), (3, 3, "Iowa", 7)])
    project.run()
    correct(project, "towns", 1, "--set", "state=Ohio", "--set", "size=50")
    project.sql("UPDATE towns SET seen = 4 WHERE id = 1")
    project.run()
    define(key=("id", "seen"), state="text", size="float")
    assert found(project.run(full=True)) == [] and project.rows("towns")[0] == (1, 4, "Ohio", 50)
    define(key=("id", "seen"), size="float")
    assert found(project.run(full=True)) == [("source_wins", "warn")]
    assert in_force(project) == [(2, "id 1", 'size "5" -> "50"', 1)]
    project.fill("shops", "id", [(1,)])
    project.define(settings={"checks": {"contract_change": "off"}}, shops={"columns": {"id": "integer"}})
    project.run()
    assert in_force(project) == [] == project.query("SELECT entry FROM _corrected_rows")


def test_a_line_that_is_no_proper_row_is_never_published_by_a_correction(project):
    project.define({"type": "file", "path": "towns.csv"}, LENIENT, towns=TOWNS)
    project.write("towns.csv", "id,state,size\n1,Ohoi,5\n3,Ohoi,789\n")
    project.run()
    project.write("towns.csv", "id,state,size\n1,Ohoi,5\n2,New,York,6\n3,Ohoi,78")
    project.run()
    correct(project, "towns", "--replace", "state=Ohoi", "--with", "Ohio")
    assert project.rows("towns") == [(1, "Ohio", 5), (3, "Ohio", 789)]
    assert "can only be dismissed" in correct(project, "towns", 2, "--set", "size=6", code=2)
    correct(project, "towns", 2, "--dismiss")
    project.run("unchanged", full=True)
    assert len(project.reasons()) == 1


def test_a_value_that_is_replaced_in_a_key_is_replaced_in_what_refers_to_it(local):
    def define(key, **more):
        return {"key": key, "columns": {"state": "text", "town": "integer", "id": "integer"}} | more

    in_town = [{"columns": ["state", "town"], "to": "towns"}]
    local.define(
        towns=define(["state", "town"]),
        shops=define(["id"], references=in_town),
        inns=define(["id"], references=in_town),
    )
    for table, rows in {"towns": [("Utha", 1, 1)], "shops": [("Utha", 1, 5)], "inns": []}.items():
        local.fill(table, "state, town, id", rows)
    local.run()
    correct(local, "towns", "--replace", "state=Utha", "--with", "Utah")
    local.fill("inns", "state, town, id", [("Utha", 1, 6)])
    local.run()
    assert [local.rows(table) for table in ("towns", "shops", "inns")] == [[("Utah", 1, n)] for n in (1, 5, 6)]


def test_exact_copies_in_a_handed_back_file_share_a_correction(local):
    local.define(settings=LENIENT, towns=TOWNS | {"key": []})
    local.fill("towns", "id, state, size", [(1, "Ohio", 5), (2, "Utah", "n/a"), (2, "Utah", "n/a")])
    local.run()
    local.cli("quarantine", "shop", "-o", file := local.root / "edited.csv")
    download = file.read_text()
    file.write_text(download.replace(",n/a,", ",6,", 1).replace(",n/a,", ",7,"))
    assert "line 3: An exact copy" in correct(local, "--file", file, code=2)
    file.write_text(download.replace(",n/a,", ",6,"))
    assert "towns: 2 added" in correct(local, "--file", file)
    assert len(in_force(local)) == 1
