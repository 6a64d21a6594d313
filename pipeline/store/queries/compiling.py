"""Has a database compile a model, a view or a test against the contract. It needs no table, and reads no row."""

from collections.abc import Mapping

from pipeline.definition.dataset import Dataset
from pipeline.definition.line_marks import line_at, with_line_marks
from pipeline.definition.templates import VALIDITY, SqlFile
from pipeline.errors import Invalid
from pipeline.store.contracts import macros, shapes_of
from pipeline.store.database import Database
from pipeline.store.production import COLUMNS_FOR_ANALYSTS
from pipeline.store.queries.model_queries import typed_model
from pipeline.store.queries.view_trials import check_view_columns
from pipeline.store.shapes import QUARANTINE
from pipeline.values import ColumnType


class Compiler:
    def __init__(self, dataset: Dataset, db: Database) -> None:
        self._dataset, self._db = dataset, db
        self._shapes = shapes_of(dataset)
        stored = {shape.name: shape.versioned_columns for shape in (*self._shapes.values(), QUARANTINE)}
        self._columns: Mapping[str, Mapping[str, ColumnType]] = stored | COLUMNS_FOR_ANALYSTS

    def _relation(self, name: str) -> str:
        if name in self._dataset.views:
            return self._rendered(self._dataset.views[name])
        return self._db.no_rows(self._columns[name])

    def _history(self, name: str) -> str:
        return self._db.no_rows({**self._columns[name], **VALIDITY})

    def _rendered(self, sql: SqlFile) -> str:
        readers = {"changed": self._relation} if sql in self._dataset.models.values() else {}
        # After WITH a stray word is a mistake. After FROM it would be a table's name.
        query = sql.render(macros(self._db, self._shapes, self._relation, self._history) | readers)
        return f"(WITH _compiled AS ({query}) SELECT * FROM _compiled)"

    def columns(self, sql: SqlFile) -> list[str]:
        """`Invalid` with the line, if it does not compile or gives other columns than dataset.yml says."""

        def mistake(cause: str) -> Invalid:
            marked = self._rendered(with_line_marks(sql))
            offset = db.offset_of_mistake(marked)
            place = sql.place_of(cause) if offset is None else f"{sql.name}, line {line_at(marked, offset)}"
            return Invalid(f"{place}: {cause}.")

        dataset, db, query = self._dataset, self._db, self._rendered(sql)
        with db.blaming(mistake), db.savepoint():
            given = db.column_names(query)
            for name in (name for name, model in dataset.models.items() if model == sql):
                db.column_names(f"({typed_model(dataset, db, name, query)})")
            for name in (name for name, view in dataset.views.items() if view == sql):
                check_view_columns(dataset, db, name, query)
        return given
