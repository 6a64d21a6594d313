"""Takes published rows to a contract in which columns are dropped or retyped, by that contract's own casts."""

from collections import Counter, defaultdict

from pipeline.checks.gate import Gate
from pipeline.definition.schema import Table
from pipeline.records import EXAMPLES, Finding
from pipeline.rows.recast import recast
from pipeline.store.changeset import ChangeSet
from pipeline.store.database import Database
from pipeline.store.shapes import Shape
from pipeline.store.sql_text import names
from pipeline.store.staged import number_rows
from pipeline.values import Row, plain_row
from pipeline.wording import count


def copy_recast(
    db: Database, rows: str, stored: Shape, table: Table, target: str
) -> dict[tuple[str, str], tuple[int, list[Row]]]:
    """Returns, for each column and problem, how many rows do not fit and the first few of them."""
    unfit: Counter[tuple[str, str]] = Counter()
    examples: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for batch in db.batches(f"SELECT {names(stored.columns)} FROM {rows} AS r"):
        cast, causes = recast(batch, stored.columns, table, db.DECIMAL_DIGITS)
        db.load(target, cast)
        for row, found in causes.items():
            for problem in (
                (cause.column or "", cause.problem)
                for cause in found
                if cause.check == "cast" or cause.column in table.key
            ):
                unfit[problem] += 1
                if unfit[problem] <= EXAMPLES:
                    examples[problem].append(plain_row(batch[row], stored.columns))
    db.create_index(target, table.key)
    db.analyze(target)
    repeats = f"SELECT count(*) AS n FROM {target} GROUP BY {names(table.key)} HAVING count(*) > 1"
    if not unfit and (repeated := db.value(f"SELECT sum(n) FROM ({repeats}) AS r")):
        unfit[table.key[0], "does not tell the rows apart"] = int(repeated)
    return {problem: (total, examples[problem]) for problem, total in unfit.items()}


def stage_migration(gate: Gate, changes: ChangeSet, name: str, surrogates: dict[str, int]) -> bool:
    """Returns whether every published row fits."""
    db, published = changes.db, changes.published.tables[name]
    unfit = copy_recast(db, db.published(name), published, gate.dataset.tables[name], changes.create_migrated(name))
    for (column, problem), (total, rows) in unfit.items():
        gate.report(
            Finding(
                check="migration",
                severity="block",
                table=name,
                column=column,
                rows=total,
                message=f"Under the new contract, {column} {problem} in {count(total, 'published row')}.",
                examples=[gate.example(name, row, [column]) for row in rows],
                advice="Put the old contract back, correct these rows at the source and run. Then change it again.",
            )
        )
    if not unfit and changes.shape(name).surrogate not in (None, published.surrogate):
        last = surrogates.get(name, 0)
        surrogates[name] = last + number_rows(db, changes.migrated(name), changes.shape(name), last)
    return not unfit
