"""A parent's new record replaces its children, and never takes one that the pull merely did not read."""

import json
import random

from tests.support.harness import Project, counts, found

OWNED = {"type": "integer", "references": {"to": "orders.id", "replaced_with_parent": True}}
ORDERS = {"write": "merge", "columns": {"id": "integer", "n": "integer", "due": "integer"}}
LINES = {"write": "merge", "columns": {"id": "integer", "order_id": OWNED, "n": "integer"}}
LAX = {"checks": dict.fromkeys(["quarantine_limit", "deletion_limit", "learned"], "off")}


def lines(project):
    return [row[0] for row in project.rows("lines")]


def shop(project, **orders):
    project.define({"cursor": "n", "lookback": 1}, orders=ORDERS | orders, lines=LINES)
    project.fill("orders", "id INT, n INT, due", [(n, n, 0) for n in range(1, 6)])
    project.fill("lines", "id INT, order_id INT, n INT", [(n, n // 10, n) for n in range(10, 60, 5)])
    project.run()


def test_a_removed_line_goes_and_the_lines_behind_their_own_cursor_stay(project):
    shop(project)
    project.sql("""
        DELETE FROM lines WHERE id IN (15, 20, 25, 35);
        UPDATE orders SET n = 6 WHERE id IN (1, 2);
        UPDATE orders SET n = 6, due = 'soon' WHERE id = 3;
    """)
    record = project.run()
    # Order 3 is set aside, but the database shows its lines all the same. The lookback reads 4 and 5 again.
    assert lines(project) == [10, 30, 40, 45, 50, 55]
    assert found(record) == [("cast", "quarantine")] and counts(record, "lines")["deleted"] == 4
    project.sql("UPDATE orders SET due = 1 WHERE id = 3")
    assert counts(project.run(), "lines") == {"read": 4, "unchanged": 4}
    project.cli("rollback", "shop", "--to", 1)
    assert len(lines(project)) == 10


def test_a_line_stays_if_it_is_bad_or_a_bad_row_may_be_it_or_a_steward_has_moved_it(project):
    """The bad value is the name of a check, which must not make its row one whose key is in doubt."""
    shop(project)
    project.cli("correct", "shop", "lines", 40, "--set", "order_id=1")
    project.sql("""
        UPDATE lines SET n = 'unreadable' WHERE id = 10; DELETE FROM lines WHERE id = 15;
        UPDATE lines SET id = NULL WHERE id = 20;
        UPDATE orders SET n = 9 WHERE id IN (1, 2); DELETE FROM orders WHERE id = 4;
    """)
    assert ("not_replaced", "warn") in found(project.run())
    assert lines(project) == [10, 20, 25, 30, 35, 40, 45, 50, 55]
    project.sql("DELETE FROM lines WHERE id IS NULL OR id = 10")
    assert found(project.run()) == []
    assert (lines(project), project.reasons()) == ([25, 30, 35, 40, 45, 50, 55], [])


def test_a_file_that_stands_in_for_the_source_removes_no_line(local):
    shop(local)
    local.sql("DELETE FROM lines WHERE id = 15; UPDATE orders SET due = 1")
    local.copy_in(local.source, "download.db")
    local.cli("run", "shop", "--source", f"db={local.root / 'download.db'}")
    assert 15 in lines(local) and local.rows("orders")[0] == (1, 1, 1)


def folder(project, latest_by=None, **more):
    """Each record has a line with its order, as a flat export does."""
    columns = {"id": {"type": "integer", "from": "order_id"}, "due": "integer"}
    expects = {"expects": ["order_id", "due", "id", "n"]}
    project.define(
        {"type": "file", "path": "in/*.jsonl"},
        LAX,
        orders=ORDERS | expects | {"columns": columns, "latest_by": latest_by},
        lines=LINES | expects,
        **more,
    )


def drop(project, number, records):
    named = (dict(zip(("order_id", "due", "id", "n"), record, strict=True)) for record in records)
    project.write(f"in/{number:02}.jsonl", "".join(f"{json.dumps(record)}\n" for record in named))


def test_a_backlog_of_files_ends_as_if_they_had_come_one_by_one(project, tmp_path):
    chance, single = random.Random(3), Project(tmp_path / "single")
    for each in (project, single):
        folder(each, latest_by="due")
    for number in range(5):
        # Lines move between orders, except each order's first, which may be bad.
        ids, records = iter(chance.sample(range(20, 70), 50)), []
        for order in (order for order in range(14) if not number or chance.random() < 0.5):
            due = chance.choice([1, 2, 3, "bad" if number else 1])
            records += [(order, due, order, chance.choice([number, number, "bad"]))]
            records += [(order, due, next(ids), number) for _ in range(chance.randrange(4))]
        for each in (project, single):
            drop(each, number, records)
        single.run()
        if not number:
            project.run()
    project.run()
    assert project.contents() | {"version": 5} == single.contents()


def test_a_line_that_one_waiting_file_drops_is_not_kept_by_a_bad_row_in_the_next(project):
    folder(project)
    drop(project, 1, [(1, 0, 10, 0), (1, 0, 11, 0)])
    project.run()
    drop(project, 2, [(1, 0, 10, 0)])
    drop(project, 3, [(1, 0, 10, 0), (1, 0, 11, "bad")])
    project.run()
    assert lines(project) == [10] and len(project.reasons()) == 1


def test_a_bad_row_without_a_key_keeps_lines_only_against_its_own_file(project):
    folder(project)
    drop(project, 1, [(1, 0, 10, 0), (1, 0, 11, 0), (2, 0, 20, 0), (2, 0, 21, 0)])
    project.run()
    drop(project, 2, [(1, 0, 10, 0), (1, 0, "?", 0), (2, 0, 20, 0)])
    drop(project, 3, [(1, 0, 10, 0), (1, 0, 11, "bad"), (2, 0, 20, 0), (2, 0, "?", 0)])
    project.run()
    assert lines(project) == [10, 11, 20]


def test_an_order_that_is_set_aside_replaces_its_lines_so_that_it_is_whole_once_corrected(project):
    expects = {"expects": ["order_id", "due", "id", "n"]}
    due = {"type": "integer", "references": "terms.id"}
    project.define(
        {"type": "file", "path": "in/*.jsonl"},
        LAX,
        terms=ORDERS | expects | {"columns": {"id": {"type": "integer", "from": "n"}}},
        orders=ORDERS | expects | {"columns": {"id": {"type": "integer", "from": "order_id"}, "due": due}},
        lines=LINES | expects,
    )
    for number, records in enumerate(([(1, 0, 10, 0), (2, 0, 20, 0)], [(1, 7, 11, 0), (2, "bad", 21, 0)])):
        drop(project, number, records)
        project.run()
    assert lines(project) == [11, 21] and len(project.reasons()) == 2
    project.cli("correct", "shop", "orders", 2, "--set", "due=0")
    assert lines(project) == [11, 21] and len(project.reasons()) == 1


def test_a_bad_order_that_may_be_a_stub_or_out_of_date_replaces_nothing(project):
    columns = {"id": "integer", "due": "integer", "n": "integer"}
    items = {"unnest": {"name": "lines", "optional": True}, "write": "merge"}
    project.define(
        {"type": "file", "path": "in/*.jsonl"},
        LAX,
        orders=ORDERS | {"columns": columns, "latest_by": "due"},
        lines=items | {"columns": {"id": "integer", "order_id": OWNED | {"from": "_parent.id"}}},
    )
    first = [{"id": n, "due": 1, "n": 0, "lines": [{"id": n * 10}]} for n in (1, 2)]
    second = [{"id": 1, "due": 2, "n": "bad"}, {"id": 2, "due": "bad", "n": 0, "lines": [{"id": 21}]}]
    for number, orders in enumerate((first, second)):
        project.write(f"in/{number}.jsonl", "".join(f"{json.dumps(order)}\n" for order in orders))
        project.run()
    assert lines(project) == [10, 20, 21]


def test_a_waiting_order_that_is_an_orphan_does_not_make_the_next_one_out_of_date(project):
    expects = {"expects": ["order_id", "due", "id", "n"]}
    columns = {"id": {"type": "integer", "from": "order_id"}, "due": {"type": "integer", "references": "terms.id"}}
    project.define(
        {"type": "file", "path": "in/*.jsonl"},
        LAX,
        terms=ORDERS | expects | {"columns": {"id": {"type": "integer", "from": "n"}}},
        orders=ORDERS | expects | {"columns": columns, "latest_by": "due"},
        lines=LINES | expects,
    )
    drop(project, 0, [(1, 1, 10, 1), (2, 2, 20, 2), (3, 3, 30, 3)])
    project.run()
    drop(project, 1, [(1, 9, 10, 1), (1, 9, 11, 1)])
    drop(project, 2, [(1, 2, 10, 1)])
    drop(project, 3, [(1, 3, 10, 1), (1, 3, 11, "bad")])
    project.run()
    assert lines(project) == [10, 20, 30]


def test_a_file_that_only_lacks_a_line_removes_it_however_many_records_are_known(local):
    folder(local)
    local.configure(chunk_rows=2)
    records = [(order, 1, order * 10 + n, 0) for order in (1, 2, 3) for n in range(3)]
    drop(local, 1, records)
    local.run()
    drop(local, 2, records[:2] + records[3:6])
    assert found(local.run()) == [] and lines(local) == [10, 11, 20, 21, 22, 30, 31, 32]


def test_a_removed_line_takes_its_own_children_along_also_in_a_backlog(project):
    expects = {"expects": ["order_id", "due", "id", "n"]}
    to_line = {"type": "integer", "from": "id", "references": {"to": "lines.id", "replaced_with_parent": True}}
    folder(project, parts=LINES | expects | {"key": ["n"], "columns": {"n": "integer", "line": to_line}})
    drop(project, 1, [(1, 0, 10, 100), (1, 0, 11, 110)])
    project.run()
    drop(project, 2, [(1, 0, 10, 100), (1, 0, 12, 120)])
    drop(project, 3, [(1, 0, 10, 101)])
    assert found(project.run()) == [] and (lines(project), project.rows("parts")) == ([10], [(101, 10)])


def test_a_nested_list_needs_no_key_and_an_empty_one_removes_all(local):
    local.write(
        "datasets/shop/clean.py",
        """
        import json

        def lines(frame):
            frame = frame.assign(item=frame["items"].map(json.loads))
            return frame.explode("item").dropna(subset="item")[["id", "item"]]
        """,
    )
    expects = {"write": "merge", "expects": ["id", "items"]}
    items = {"key": [], "clean": "clean.lines", "columns": {"id": OWNED, "item": "text"}}
    source = {"type": "file", "path": "in/*.jsonl"}
    local.define(source, orders=expects | {"columns": {"id": "integer"}}, lines=expects | items)
    for number, orders in enumerate(({1: "aab", 2: "c", 3: "d"}, {1: "aa", 2: ""})):
        local.write(
            f"in/{number}.jsonl", "".join(json.dumps({"id": n, "items": [*o]}) + "\n" for n, o in orders.items())
        )
        assert found(local.run()) == []
    assert local.query("SELECT id, item FROM lines ORDER BY 1") == [(1, "a"), (1, "a"), (3, "d")]


def test_a_cursor_on_one_joined_table_reads_all_the_lines_of_each_order_that_it_finds(local):
    flat = {"from": "db.flat", "expects": ["order_id", "id", "n"]}
    header = {"columns": {"id": {"type": "integer", "from": "order_id"}}}
    local.define({"cursor": "n", "lookback": 0}, orders=ORDERS | flat | header, lines=LINES | flat)
    local.fill("flat", "order_id, id, n", [(n // 10, n, n) for n in (10, 11, 12, 20, 21, 30)])
    local.run()
    local.sql("UPDATE flat SET n = 40 WHERE id = 10; DELETE FROM flat WHERE id = 11")
    assert counts(local.run(), "lines") == {"read": 3, "updated": 1, "unchanged": 2, "deleted": 1}


def test_a_function_that_sends_an_order_again_as_it_was_need_not_send_its_lines(project):
    project.write(
        "datasets/shop/feed.py",
        """
        import json
        from pathlib import Path
        from pipeline.sources.feed import Records

        def pull(feed):
            for table, rows in json.loads(Path(feed.settings["path"]).read_text()).items():
                yield Records(rows, table=table, complete=False)
        """,
    )
    source = {
        "type": "python",
        "function": "feed.pull",
        "live": True,
        "settings": {"path": str(project.root / "sent.json")},
    }
    project.define(source, orders=ORDERS | {"from": "db.orders"}, lines=LINES | {"from": "db.lines"})

    def send(dues, sent):
        orders = [{"id": order, "n": 0, "due": due} for order, due in dues.items()]
        project.write("sent.json", {"orders": orders, "lines": [{"id": n, "order_id": n // 10, "n": 0} for n in sent]})

    send({1: 0, 2: 0}, [10, 11, 20])
    project.run()
    send({1: 1, 2: 0}, [10])
    project.stage()
    send({1: 1, 3: 0}, [30])
    assert counts(project.run(), "lines") == {"read": 2, "inserted": 1, "unchanged": 1, "deleted": 1}
    assert lines(project) == [10, 20, 30]


def test_it_is_refused_where_it_could_not_be_right(local):
    sources = {name: {"type": "sql", "url": "sqlite:///source.db"} for name in ("db", "other")}
    back = {"columns": {"id": "integer", "last": {"type": "integer", "references": "lines.id"}}}
    for orders, own, problem in (
        ({"from": "other.orders"}, {}, "must have the same source as orders"),
        ({}, {"write": "append"}, "an append table loses no row"),
        (back, {}, "no circle of references"),
        ({}, {"references": [{"columns": {"n": "id"}, "to": "orders", "replaced_with_parent": True}]}, "only one"),
    ):
        local.define(settings={"sources": sources}, orders=ORDERS | orders, lines=LINES | own)
        [finding] = local.run("error").findings
        assert "dataset.yml, line" in finding.message and "replaced_with_parent: " in finding.message
        assert problem in finding.message


def test_whole_pulls_of_mirrors_skip_known_records_and_a_later_partial_one_still_replaces(project):
    project.configure(chunk_rows=2)
    shop(project)
    mirrors = {"orders": ORDERS | {"write": "mirror"}, "lines": LINES | {"write": "mirror"}}
    project.define(**mirrors)
    project.run(None)
    project.sql("DELETE FROM lines WHERE id = 15; UPDATE lines SET n = 0 WHERE id = 20; UPDATE orders SET due = id / 5")
    project.run(progress=(told := []).append)
    assert [text.split()[-3] for text in told if "rows checked" in text] == ["1", "1"] and 15 not in lines(project)
    project.define({"cursor": "n", "lookback": 1}, **mirrors)
    project.run(None)
    project.sql("DELETE FROM lines WHERE id = 25; UPDATE orders SET n = 6 WHERE id = 2")
    assert counts(project.run(), "lines")["deleted"] == 1 and lines(project) == [10, 20, 30, 35, 40, 45, 50, 55]
