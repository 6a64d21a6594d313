"""Findings about the rows that a model gave."""

from pipeline.checks.gate import Gate
from pipeline.definition.tolerances import CheckSetting
from pipeline.records import Cause, CheckResult
from pipeline.store.sql_text import literal, names
from pipeline.store.staged import StagedTable
from pipeline.wording import count


def judge_model_rows(gate: Gate, rows: StagedTable, read: int, *, all_rows: bool) -> None:
    name, file = rows.name, gate.dataset.models[rows.name].name
    faults = rows.db.query(
        f"SELECT DISTINCT _causes FROM {rows.table} WHERE _causes IS NOT NULL AND _op <> 'x' ORDER BY 1"
    )
    for line in dict.fromkeys(line for (lines,) in faults for line in lines.split("\n")[:-1]):
        cause = Cause.model_validate_json(line)
        bad = rows.select(f"c._op <> 'x' AND replace(c._causes, {literal(line)}, '') <> c._causes")
        gate.judge(
            "model_rows",
            name,
            setting=CheckSetting(severity="block"),
            subject=cause.summary,
            failed=bad.count,
            checked=read,
            column=cause.column,
            rows=bad.count,
            message=f"The model gives bad rows: {cause.summary} ({count(bad.count)})",
            examples=[
                gate.example(name, row, [cause.column] if cause.check == "reference" and cause.column else [])
                for row in bad.examples
            ],
            advice=f"Ask the dataset's author to correct {file}.",
        )
    if faults:
        return
    gate.record.checks.append(CheckResult(check="model_rows", table=name, checked=read, failed=0, result="pass"))
    wanted = "_op IN ('i', 'u', '=')" if all_rows else "_op IN ('i', 'u')"
    if name in gate.dataset.suites and rows.count(wanted):
        from pipeline.checks.stored_rows import judge_model_rules

        judge_model_rules(gate, rows, f"SELECT {names(rows.shape.columns)} FROM {rows.table} WHERE {wanted}")
