"""What a command leaves undone in order to be quick."""

import subprocess
import sys

from tests.conftest import PEOPLE
from tests.support.harness import CHECKOUT


def imported_by(project, *arguments):
    result = project.process(*arguments, python=["-X", "importtime"])
    assert result.returncode == 0, result.stdout
    return {line.split("|")[-1].strip() for line in result.stderr.splitlines()}


def test_no_ordinary_run_imports_sqlite_utils(local):
    local.define(people=PEOPLE)
    local.fill("people", "id, name", [(1, "a")])
    first = imported_by(local, "run")
    local.sql("UPDATE people SET name = 'b'")
    later = imported_by(local, "run")
    assert local.rows("people") == [(1, "b")]
    assert "pipeline.store.sqlite.sqlite_schema" in first & later and "sqlite_utils" not in first | later


def test_a_command_spares_python_its_last_search_for_garbage(local):
    script = (
        "import atexit, gc; from pipeline.cli import main;"
        "atexit.register(lambda before=gc.get_freeze_count(): print(gc.get_freeze_count() > before));"
        f"main(['-C', {str(local.root)!r}, 'log'])"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=CHECKOUT)
    assert result.stdout.splitlines()[-1] == "True"


def test_workers_leave_the_imports_that_they_share_out_of_their_search_for_garbage():
    script = "import gc, pipeline.rows.warm; assert gc.get_freeze_count() > 100 * len(gc.get_objects())"
    subprocess.run([sys.executable, "-c", script], cwd=CHECKOUT, check=True)


def test_great_expectations_imports_its_statistics_only_when_it_uses_them():
    script = (
        "import gc, sys, pipeline.rows.warm_suites; assert 'scipy.stats' not in sys.modules and gc.isenabled();"
        "from great_expectations.expectations.core.expect_column_kl_divergence_to_be_less_than import stats;"
        "assert stats.entropy([1]) == 0; import scipy; assert scipy.stats is sys.modules['scipy.stats']"
    )
    subprocess.run([sys.executable, "-c", script], cwd=CHECKOUT, check=True)


def test_great_expectations_takes_no_fingerprint_of_a_chunk():
    from pipeline.rows.expectations import _frames, pd

    batch = _frames()[1].get_batch({"dataframe": pd.DataFrame({"id": [1]})})
    assert "pandas_data_fingerprint" not in batch.batch_markers


def test_the_types_load_no_heavy_library_until_a_source_is_opened(local):
    local.define(t={"columns": {"id": "integer"}})
    result = local.process("status", python=["-X", "importtime"])
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0 and "pipeline.sources.web" in imported
    assert not imported & {"sqlalchemy", "httpx", "pandas", "pyarrow"}


def test_pandas_is_imported_only_for_a_cleaning_function_and_great_expectations_only_for_a_suite(local):
    local.configure(chunk_rows=2)
    columns = {"id": "integer", "seen": "timestamp", "price": "decimal"}
    local.define(t={"columns": columns})
    local.fill("t", "id, seen, price", [(n, "2026-01-01T00:00:00Z", "1.50") for n in range(40)] + [(40, "?", "?")])
    assert not imported_by(local, "run") & {"pandas.core", "great_expectations"}
    local.sql("DELETE FROM t WHERE id = 3")
    assert not imported_by(local, "run") & {"pandas.core", "great_expectations"}
    local.define(t={"columns": columns, "expects": list(columns), "clean": "clean.t"})
    local.write("datasets/shop/clean.py", "def t(frame):\n    return frame\n")
    assert imported_by(local, "run") & {"pandas.core", "great_expectations"} == {"pandas.core"}
