"""A column that is marked sensitive later leaves the logs, the run records and the changelog with the next run."""

from pipeline.report import logs
from tests.report.test_sensitive_values import FILE, MARKER, SECRET, run_records
from tests.support.harness import found

PAY = 987_650
COLUMNS = {"id": "integer", "name": "text", "email": "text", "pay": "integer"}
MARKED = COLUMNS | {"email": SECRET, "pay": {"type": "integer", "sensitive": True}}
CLEAN = """
    def people(frame):
        frame.loc[frame["name"] == "crash", "email"].map(int)
        frame.loc[frame["name"] == "reject", "_reject"] = "no such address: " + frame["email"]
        return frame
"""


def written(project):
    files = "".join(path.read_text() for path in (project.root / "logs").iterdir())
    return files + project.changelog + run_records(project)


def shown(project):
    runs = [project.cli("show", "shop", run["run"], "--json").output for run in project.json("log", "shop")]
    return "".join([*runs, project.cli("quarantine", "shop").output])


def leaks(text):
    return [line for line in text.split("\n") if any(value in line for value in (MARKER, "98765", "987,65", "98,765"))]


def test_the_next_run_removes_what_earlier_ones_have_quoted(project, monkeypatch):
    monkeypatch.setattr(logs, "ROTATE_AT_BYTES", 2000)

    def define(columns):
        project.define(FILE, people={"expects": list(COLUMNS), "clean": "clean.people", "columns": columns})

    def send(*lines, factor=1, header="id,name,email,pay"):
        usual = [f"{n},person {n},{MARKER}{n},{(PAY + n) * factor}" for n in range(100, 200)]
        project.write("people.csv", "\n".join([header, *usual, *lines, ""]))

    project.write("datasets/shop/clean.py", CLEAN)
    define(COLUMNS)
    send(f"1,reject,{MARKER},1", f"2,Smith, Jo,{MARKER}", f"3,Al,{MARKER},{PAY}x")
    project.run()
    for outcome, lines, how in (
        ("error", [f"4,crash,{MARKER},1"], {}),
        ("held", [], {"factor": 100}),
        ("blocked", [], {"header": f"id,name,email,pay,{MARKER}"}),
    ):
        send(*lines, **how)
        project.run(None)
        project.run(None)
        assert project.json("show", "shop", code=None)["outcome"] in (outcome, "error")
        project.cli("reject", "shop", code=None)
    rotated = "".join(path.read_text() for path in (project.root / "logs").glob("errors.log.*"))
    assert all(map(leaks, (project.changelog, project.read("logs/tracebacks.log"), rotated)))
    assert "such as 98" in written(project) and "(As in run" in written(project)

    define(MARKED)
    assert leaks(shown(project)) == []
    send()
    project.run(None)
    assert leaks(written(project) + shown(project)) == []
    for kept in ("no such address: ***", "pay is not a whole number (2 rows)", "(people.csv, line 104)", "clean.py"):
        assert kept in written(project)
    assert "pay is not a whole number" in project.changelog


def test_other_columns_and_tables_keep_their_values_and_a_second_marking_works_too(local):
    def define(**marks):
        buyer = {"type": "text", "references": "people.email"}
        local.define(
            people={"key": "email", "columns": {"email": "text"} | marks},
            orders={"columns": {"id": "integer", "buyer": buyer}},
            towns={"columns": {"id": "integer", "size": "integer"}},
        )

    local.fill("people", "email", [("ann",)])
    local.fill("towns", "id, size", [(1, 1), (2, "small")])
    for order in (41, 42):
        define()
        local.fill("orders", "id, buyer", [(1, "ann"), (order, f"{MARKER}{order}")])
        local.run()
        assert leaks(local.log)
        define(email=SECRET)
        local.run()
        assert leaks(written(local)) == []
        assert f"id {order}\n" in local.log and 'id 2: size is "small"' in local.log


def test_what_a_table_rule_found_goes_too_and_a_log_that_cannot_be_rewritten_is_tried_again(local):
    local.define(people={"columns": COLUMNS})
    local.fill("people", ", ".join(COLUMNS), [(1, "Al", MARKER, PAY)])
    local.suite("people", ("column_max_to_be_between", {"column": "pay", "max_value": 10}))
    local.run("blocked")
    (local.root / "expectations/shop/people.json").unlink()
    local.define(people={"columns": MARKED})
    (obstacle := local.root / "logs" / ".errors.log.new").mkdir()
    assert found(local.run()) == [("erasure", "warn")] and leaks(local.log)
    obstacle.rmdir()
    assert found(local.run("unchanged")) == [] and leaks(written(local)) == []
