"""`forget` erases only its target, everywhere, or refuses; and the record stays gone."""

import pytest

from pipeline.report import logs
from tests.steward.test_history import everything_stored, exported
from tests.support.harness import Project, counts

CUSTOMERS = {"columns": {"id": "integer", "email": "text", "town": "text"}}
ORDERS = {"columns": {"id": "integer", "customer": {"type": "integer", "references": "customers.id"}}}
ANN, ZEB, BOB = (1, "ann@example.org", "Weir"), (2, "zebediah@example.org", "Weir"), (3, "bob@example.org", "Lock")
JOINED = "FROM {{ ref('orders') }} AS o JOIN {{ ref('customers') }} AS c ON c.id = o.customer"


def everywhere(project):
    written = (path.read_text() for path in (project.root / "logs").iterdir())
    return everything_stored(project) + project.changelog + "".join(written)


def with_model(project, sql, columns, **settings):
    """Customer 2 placed order 1, and order 2 is customer 1's. Then customer 2 leaves the source."""
    project.write("datasets/shop/m.sql", sql)
    project.define(customers=CUSTOMERS, orders=ORDERS, m={"model": "m.sql", "columns": columns} | settings)
    for customers, orders in (([ANN, ZEB, BOB], [(1, 2), (2, 1), (3, 3)]), ([ANN, BOB], [(2, 1), (3, 3)])):
        project.fill("customers", "id, email, town", customers)
        project.fill("orders", "id, customer", orders)
        project.run()


@pytest.mark.parametrize("write", ["mirror", "merge", "append"])
@pytest.mark.parametrize("buyer", ["", "c.id", "o.customer"])
def test_forget_follows_lineage_and_not_a_models_own_key_of_the_same_name(project, write, buyer):
    columns = {"id": "integer", "email": "text"} | ({"buyer": "integer"} if buyer else {})
    with_model(project, f"SELECT o.id, c.email{buyer and f', {buyer} AS buyer'} {JOINED}", columns, write=write)
    project.cli("forget", "shop", "customers", 2)
    assert "zebediah" not in everywhere(project)
    others = [(2, ANN[1]), (3, BOB[1])]
    assert [row[:2] for row in project.rows("m")] == [row[:2] for row in exported(project, "m", 1)] == others


def test_forget_follows_a_record_through_a_view_and_a_second_model(project):
    project.write("datasets/shop/v.sql", "SELECT id AS number, upper(email) AS loud FROM {{ ref('customers') }} AS c")
    project.write("datasets/shop/a.sql", "WITH w AS (SELECT * FROM {{ ref('v') }} AS v) SELECT * FROM w")
    project.write("datasets/shop/b.sql", "SELECT number AS n, lower(loud) AS id FROM {{ changed('a') }} AS a")
    project.define(
        settings={"views": {"v": "v.sql"}},
        customers=CUSTOMERS | {"write": "merge"},
        a={"model": "a.sql", "key": "number", "columns": {"number": "integer", "loud": "text"}},
        b={"model": "b.sql", "write": "merge", "columns": {"n": "integer", "id": "text"}},
    )
    project.fill("customers", "id, email, town", [ANN, ZEB])
    project.run()
    project.cli("forget", "shop", "customers", 2)
    assert "zebediah" not in everywhere(project).lower() and project.rows("b") == [(1, ANN[1])]


def test_forget_reaches_a_value_that_a_join_of_the_table_with_itself_put_in_anothers_row(project):
    sql = (
        "SELECT a.id, b.email AS next_email FROM {{ ref('customers') }} AS a"
        " LEFT JOIN {{ ref('customers') }} AS b ON b.id = a.id + 1"
    )
    with_model(project, sql, {"id": "integer", "next_email": "text"})
    project.cli("forget", "shop", "customers", 2)
    assert "zebediah" not in everywhere(project) and project.rows("m") == [(1, None), (3, None)]


UNTRACEABLE = {
    "computed": f"SELECT o.id, lower(c.email) AS text {JOINED}",
    "window": "SELECT id, lag(email) OVER (ORDER BY id) AS text FROM {{ ref('customers') }} AS c",
    "union": "SELECT id, email || '' AS text FROM {{ ref('customers') }} AS c"
    " UNION ALL SELECT id + 10, 'order' FROM {{ ref('orders') }} AS o",
}


@pytest.mark.parametrize(("kind", "write"), [*((kind, "mirror") for kind in UNTRACEABLE), ("computed", "merge")])
def test_forget_refuses_where_it_cannot_be_sure_unless_the_model_may_be_rebuilt(project, kind, write):
    with_model(project, UNTRACEABLE[kind], {"id": "integer", "text": "text"}, write=write)
    before = project.contents()
    assert "In m, the rows made from that record" in project.cli("forget", "shop", "customers", 2, code=3).output
    assert project.contents() == before and exported(project, "customers", 1) == [ANN, ZEB, BOB]

    project.cli("forget", "shop", "customers", 2, "--rebuild")
    assert "zebediah" not in everywhere(project) and "The history of m was erased" in project.changelog
    assert project.rows("m") == [row for row in before["m"] if "zebediah" not in str(row)]
    project.run("unchanged")


def test_a_record_that_no_model_has_seen_needs_no_rebuild(local):
    with_model(local, UNTRACEABLE["computed"], {"id": "integer", "text": "text"})
    local.sql("INSERT INTO customers VALUES ('x4', 'quentin@example.org', 'Weir')")
    local.run()
    local.cli("forget", "shop", "customers", "x4")
    assert "quentin" not in everywhere(local) and len(exported(local, "m", 1)) == 3


def test_forget_leaves_a_model_that_has_nothing_of_the_record(project):
    with_model(project, "SELECT id FROM {{ ref('orders') }} AS o", {"id": "integer"}, write="merge")
    assert "rows of orders refer to it" in project.cli("forget", "shop", "customers", 2).output
    assert project.rows("m") == [(1,), (2,), (3,)] and len(exported(project, "orders", 1)) == 3


def test_a_total_that_lost_its_past_is_built_again_after_a_rollback(project):
    sql = "SELECT town, max(email) AS last FROM {{ ref('customers') }} AS c GROUP BY town"
    with_model(project, sql, {"town": "text", "last": "text"}, key="town")
    project.cli("forget", "shop", "customers", 2)
    project.cli("rollback", "shop", "--to", 1)
    project.run("held")
    project.cli("approve", "shop")
    assert project.rows("m") == [("Lock", BOB[1]), ("Weir", ANN[1])] and "zebediah" not in everywhere(project)


@pytest.mark.parametrize("severity", ["off", "warn", "hold"])
def test_forget_refuses_while_the_row_would_stay_whatever_the_check_is_set_to(local, severity):
    checks = {"checks": {"still_referenced": severity}}
    local.define(customers=CUSTOMERS | {"write": "merge"}, orders=ORDERS, settings=checks)
    local.fill("customers", "id, email, town", [ANN, ZEB])
    local.fill("orders", "id, customer", [(1, 2)])
    local.run()
    assert "still refer" in local.cli("forget", "shop", "customers", 2, code=3).output
    assert local.rows("customers") == [ANN, ZEB] and "erased" not in local.changelog


def test_forget_refuses_while_other_records_keep_a_sensitive_key(project):
    key = {"type": "text", "sensitive": True}
    buyer = {"type": "text", "references": "customers.id"}
    project.define(customers={"columns": {"id": key}}, orders={"columns": {"id": "integer", "buyer": buyer}})
    for emails in ([ANN[1], ZEB[1]], [ANN[1]]):
        project.fill("customers", "id", [(email,) for email in emails])
        project.fill("orders", "id, buyer", enumerate(emails))
        project.run()
    assert "Forget them first" in project.cli("forget", "shop", "customers", ZEB[1], code=3).output
    project.cli("forget", "shop", "orders", 1)
    project.cli("forget", "shop", "customers", ZEB[1])
    assert "zebediah" not in everywhere(project)


def test_a_forgotten_record_stays_gone_when_an_old_file_is_read_again_until_it_is_readmitted(project):
    project.define({"type": "file", "path": "drop/*.csv"}, customers=CUSTOMERS | {"write": "merge"})
    project.write("drop/1.csv", "id,email,town\n1,ann@example.org,Weir\n2,zebediah@example.org,Weir\n")
    project.run()
    project.cli("forget", "shop", "customers", 2)
    assert counts(project.run("unchanged", full=True), "customers") == {"read": 2, "unchanged": 1, "filtered": 1}

    project.write("drop/2.csv", "id,email,town\n3,bob@example.org,Lock\n02,zebediah@example.org,Weir,too many\n")
    record = project.run()
    assert (counts(record, "customers"), record.findings) == ({"read": 2, "inserted": 1, "filtered": 1}, [])
    project.cli("rollback", "shop", "--to", 1)
    project.run("held", full=True)
    project.cli("approve", "shop")
    assert project.rows("customers") == [ANN, BOB] and "zebediah" not in everywhere(project)

    assert "not been forgotten" in project.cli("forget", "shop", "customers", 1, "--readmit", code=2).output
    project.cli("forget", "shop", "customers", 2, "--readmit", "--note", "She signed up again.")
    project.write("drop/3.csv", "id,email,town\n2,zebediah@example.org,Weir\n")
    project.run()
    assert project.rows("customers") == [ANN, ZEB, BOB] and "may be loaded again" in project.changelog


def test_a_forgotten_key_stays_out_of_a_large_mirror_and_of_its_cache(project):
    project.configure(chunk_rows=10)
    project.define(people={"columns": {"id": "text"}})
    others = [(f"person {n}",) for n in range(50)]
    for rows in ([*others, ("zebediah",)], others):
        project.fill("people", "id", rows)
        project.run()
    project.cli("forget", "shop", "people", "zebediah")
    for more in (1, 2):
        project.fill("people", "id", [*others, ("zebediah",), *((f"new {n}",) for n in range(more))])
        assert counts(project.run(), "people")["filtered"] == 1
    assert "zebediah" not in everywhere(project)


def test_a_forgotten_key_stays_out_when_it_cannot_be_cast_and_when_its_table_is_renamed(people):
    people.sql("INSERT INTO people VALUES ('x3', 'Zebediah')")
    people.run()
    people.cli("forget", "shop", "people", "x3")
    assert counts(people.run("unchanged"), "people")["filtered"] == 1
    people.define(persons={"from": "db.people", "columns": {"id": "text", "name": "text"}})
    assert counts(people.run("held"), "persons")["filtered"] == 1
    assert "Zebediah" not in everywhere(people) and "x3" not in people.log


def test_a_forgotten_row_of_a_table_without_a_key_stays_out_of_another_file_too(project):
    project.define({"type": "file", "path": "drop/*.csv"}, t={"write": "merge", "key": [], "columns": {"who": "text"}})
    project.write("drop/1.csv", "who\nann\nzebediah\n")
    project.run()
    project.cli("forget", "shop", "t", project.value("SELECT _key FROM t WHERE who = 'zebediah'"))
    project.write("drop/2.csv", "who\nbob\nzebediah\n")
    project.run()
    assert sorted(project.query("SELECT who FROM t")) == [("ann",), ("bob",)]


def test_forget_finds_the_records_line_whose_key_has_slipped(project):
    columns = {"name": "text", "id": "integer", "email": {"type": "text", "sensitive": True}}
    project.define({"type": "file", "path": "drop/*.csv"}, people={"write": "merge", "columns": columns})
    project.write("drop/1.csv", "name,id,email\nAnn,1,ann@example.org\nZeb,2,zebediah@example.org\n")
    lines = "Z, Zeb,2,zebediah@example.org\nB, Bob,3,bob@example.org\nCy,4,cy@example.org\n"
    project.write("drop/2.csv", f"name,id,email\n{lines}")
    project.run()
    project.cli("forget", "shop", "people", 2)
    assert "zebediah" not in everywhere(project) and len(project.reasons()) == 1


def test_a_forgotten_record_stays_out_when_it_is_sent_again_with_its_key_in_another_column(project):
    columns = {"name": "text", "id": "integer", "email": "text"}
    project.define({"type": "file", "path": "drop/*.csv"}, people={"write": "merge", "columns": columns})
    project.write("drop/1.csv", "name,id,email\nAnn,1,ann@example.org\nZeb,2,zebediah@example.org\n")
    project.run()
    project.cli("forget", "shop", "people", 2)
    own, others = "Z, Zeb,2,Zebediah@example.org\n2,zebediah@example.org,\n", "B, Bob,2,bob@example.org\n"
    project.write("drop/2.csv", f"name,id,email\nCy,4,cy@example.org\n{own}{others}Di,5,di@example.org\n")
    assert counts(project.run(), "people") == {"read": 5, "inserted": 2, "filtered": 2, "quarantined": 1}
    assert "zebediah" not in everywhere(project).lower()

    project.cli("forget", "shop", "people", 4)
    project.cli("forget", "shop", "people", 2, "--readmit")
    assert counts(project.run(None, full=True), "people")["filtered"] == 1


def test_forget_takes_the_record_out_of_logs_and_run_records_and_leaves_the_others(project, monkeypatch):
    monkeypatch.setattr(logs, "ROTATE_AT_BYTES", 300)
    project.define(customers={"columns": CUSTOMERS["columns"] | {"age": "integer"}}, orders=ORDERS)
    good = [(n, f"{n}@example.org", "Weir", 30) for n in range(1, 4)]
    bad = [(47115, "other@example.org", "Weir", "old"), (4711, ZEB[1], "Weir", "fortyish")]
    project.fill("customers", "id, email, town, age", good + bad)
    project.fill("orders", "id, customer", [(1, 1), (2, 4711), (4711, 99)])
    project.run()
    project.fill("customers", "id, email, town, age", [*good, bad[0], (5, "", "", "young")])
    project.run()

    def written():
        files = "".join(path.read_text() for path in (project.root / "logs").glob("errors.log*"))
        return files, project.cli("show", "shop", 1).output

    assert "fortyish" in written()[0] and "fortyish" not in project.log, "it is in a rotated file"
    assert all("customer 4711 is not in" in text for text in written())
    project.cli("forget", "shop", "customers", 4711)
    for text in written():
        assert "fortyish" not in text and "customer 4711" not in text
        assert 'id 47115: age is "old"' in text and "customer 99 is not in customers (1 row)\n" in text
        assert text.count("id 4711\n") == 1, "that is an order"


@pytest.mark.parametrize("severity", ["quarantine", "warn"])
def test_a_new_row_that_refers_to_a_forgotten_record_does_not_bring_its_key_into_the_log(project, severity):
    customer = {"type": "integer", "references": {"to": "customers.id", "severity": severity}}
    orders = {"columns": ORDERS["columns"] | {"customer": customer}}
    project.define(customers=CUSTOMERS | {"write": "merge"}, orders=orders)
    project.fill("customers", "id, email, town", [ANN, (4711, *ZEB[1:])])
    project.fill("orders", "id, customer", [(1, 1)])
    project.run()
    project.cli("forget", "shop", "customers", 4711)
    project.sql("INSERT INTO orders VALUES (2, 4711), (3, 4712)")
    project.run()
    told = project.log + project.cli("show", "shop").output
    assert "4712" in told and "4711" not in told


def test_forget_takes_the_records_texts_out_of_stewards_notes(project):
    project.define(customers=CUSTOMERS | {"write": "merge"}, settings={"approval": "always"})
    project.fill("customers", "id, email, town", [ANN, ZEB])
    project.run("held")
    project.cli("approve", "shop", "--note", f"I asked {ZEB[1]} first.")
    project.cli("forget", "shop", "customers", 2, "--note", f"Request of {ZEB[1]} by mail.")
    assert "zebediah" not in everywhere(project)
    assert "I asked \\*\\*\\* first." in project.changelog and "by mail" in project.changelog


def test_forget_reaches_a_record_that_only_a_blocked_run_has_named(project):
    project.define(people={"columns": {"id": "integer", "age": "integer"}, "checks": {"cast": "block"}})
    project.fill("people", "id, age", [(1, 30)])
    project.run()
    project.sql("INSERT INTO people VALUES (2, 'fortyish')")
    project.run("blocked")
    project.cli("forget", "shop", "people", 2)
    project.run("unchanged")
    assert "fortyish" not in everywhere(project)


def test_forget_takes_the_record_out_of_the_statistics_that_postgres_shows(tmp_path, postgres):
    project = Project(tmp_path, postgres)
    project.define(customers=CUSTOMERS | {"write": "merge"})
    project.fill("customers", "id, email, town", [ANN, ZEB, BOB])
    project.run()
    samples = "SELECT most_common_vals::text, histogram_bounds::text FROM pg_stats WHERE schemaname = 'shop'"
    project.query("ANALYZE customers")  # As autovacuum would.
    assert "zebediah" in str(project.query(samples))
    project.cli("forget", "shop", "customers", 2)
    assert "zebediah" not in str(project.query(samples))


def test_forget_erases_nothing_if_it_cannot_rewrite_a_log(people):
    people.sql("DELETE FROM people WHERE id = 7; INSERT INTO people VALUES (101, NULL)")
    people.run()
    (people.root / "logs" / ".errors.log.new").mkdir()
    assert "logs cannot be rewritten" in people.cli("forget", "shop", "people", 101, code=3).output
    assert people.reasons() == ["name is missing"] and people.contents()["version"] == 2


def test_without_a_key_the_row_from_before_a_correction_must_be_forgotten_too(project):
    columns = {"email": {"type": "text", "sensitive": True}, "n": "integer"}
    project.define({"type": "file", "path": "in/*.csv"}, t={"write": "merge", "key": [], "columns": columns})
    for n in (1, 2):
        project.write("in/a.csv", f"email,n\nada@example.org,{n}\nbob@example.org,1\n")
        project.run()
    earlier, present = (project.value(f"SELECT _key FROM {t} WHERE email LIKE 'ada%'") for t in ("_history_t", "t"))
    assert earlier in project.cli("forget", "shop", "t", present, code=3).output
    for key in (earlier, present):
        project.cli("forget", "shop", "t", key)
    assert project.query("SELECT email FROM t UNION ALL SELECT email FROM _history_t") == [("bob@example.org",)]
