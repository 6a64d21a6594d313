"""Carries one table's rows from store to store, and reads them back."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import Refused
from pipeline.overlap import read_ahead
from pipeline.reasons import as_stored, from_stored
from pipeline.rows.cast import arrow_field
from pipeline.rows.entries import as_json
from pipeline.sources.record_digests import record_digests
from pipeline.sources.text_bytes import has_nul
from pipeline.store.database import Database
from pipeline.store.output.transfer import StoredTable
from pipeline.store.shapes import OWN_SHAPES
from pipeline.values import ColumnType, plain

_OWN_TABLES = {name for shape in OWN_SHAPES.values() for name in (shape.name, shape.history)}
# Postgres does not keep the spelling of JSON, and SQLite compares it as text. So it must come back as a run writes it.
_OWN_SPELLINGS: dict[str, Callable[[str], str]] = {
    "causes": lambda text: as_stored(from_stored(text))[1],
    "cleaned": lambda text: as_json(json.loads(text)),
}


def _plain_json(text: str) -> str:
    return str(plain(text, "json"))


def _respelt(values: pa.Array, spell: Callable[[str], str]) -> pa.Array:
    encoded = values.dictionary_encode()
    return pa.array(map(spell, encoded.dictionary.to_pylist()), pa.string()).take(encoded.indices)


class TableCopy:
    def __init__(self, table: StoredTable, source: Database, target: Database) -> None:
        self._table, self._source, self._target = table, source, target
        self._name, self._kinds = table.shape.name, table.shape.columns
        self._place = table.place_in(target)
        self._is_same_kind = source.NAME == target.NAME

    def carry(self) -> int:
        """Returns how many rows. It refuses unless the target gives back just what the source gave."""
        if self._target.can_take_from(self._source):
            rows, is_exact = self._target.take_table(self._source, self._place, self._table.shape.key)
        else:
            rows, is_exact = self._carry_in_arrow()
        if not is_exact:
            raise self._refusal(self._differing_column(), f"does not come back from {self._target.NAME} as it was")
        return rows

    def _carry_in_arrow(self) -> tuple[int, bool]:
        sent, stored = Counter[str](), Counter[str]()
        # In key order, in which the target builds its index soonest.
        with self._reading(self._source, self._table.shape.key) as batches:
            for rows in batches:
                self._target.load(self._place, self._for_target(rows))
                sent.update(rows=len(rows), checksum=self._checksum(rows))
        with self._reading(self._target) as batches:
            for rows in batches:
                stored.update(rows=len(rows), checksum=self._checksum(rows))
        return stored["rows"], stored == sent

    @contextmanager
    def _reading(self, db: Database, order: tuple[str, ...] = ()) -> Iterator[Iterator[pa.Table]]:
        """As plain values, but JSON as it is spelt."""
        kinds: dict[str, ColumnType] = {name: "text" if kind == "json" else kind for name, kind in self._kinds.items()}
        shape = self._table.shape.model_copy(update={"columns": kinds, "key": order})
        with (
            self._naming(None),
            closing(db.read_plain(self._table.place_in(db), shape)) as batches,
            closing(read_ahead(batches)) as ahead,
        ):
            yield ahead

    def _for_target(self, rows: pa.Table) -> pa.Table:
        fields, columns = [arrow_field(name, kind) for name, kind in self._kinds.items()], []
        for field, kind in zip(fields, self._kinds.values(), strict=True):
            values = rows[field.name].combine_chunks()
            with self._naming(field.name):
                if not self._is_same_kind:
                    values = self._for_other_kind(field.name, kind, values)
                columns.append(values.cast(field.type))
        return pa.table(columns, pa.schema(fields))

    def _for_other_kind(self, name: str, kind: ColumnType, values: pa.Array) -> pa.Array:
        if kind == "json":
            own = _OWN_SPELLINGS.get(name) if self._name in _OWN_TABLES else None
            values = _respelt(values, own or _plain_json)
            has_a_nul = pc.any(pc.match_substring(pc.replace_substring(values, "\\\\", ""), "\\u0000")).as_py()
        else:
            has_a_nul = kind == "text" and has_nul(values)
        if has_a_nul:
            raise self._refusal(name, "has a NUL character, which Postgres cannot store")
        return values

    def _checksum(self, rows: pa.Table) -> int:
        """It does not depend on the order of the rows, nor on how they are cut into batches."""
        columns = []
        for name in rows.column_names:
            values = rows[name].combine_chunks()
            if self._kinds[name] == "json" and not self._is_same_kind:
                values = _respelt(values, _plain_json)
            # Adding 0 turns -0 into 0, as SQLite does.
            columns.append(pc.add(values, 0.0) if self._kinds[name] == "float" else values)
        digests = record_digests(pa.table(columns, rows.column_names))
        return (int((digests >> 32).sum()) << 32) + int((digests & 0xFFFFFFFF).sum())

    def _differing_column(self) -> str | None:
        sums = Counter[str]()
        for db, sign in ((self._source, 1), (self._target, -1)):
            with self._reading(db) as batches:
                for rows in batches:
                    sums.update({name: sign * self._checksum(rows.select([name])) for name in self._kinds})
        return next((name for name, difference in sums.items() if difference), None)

    @contextmanager
    def _naming(self, column: str | None) -> Iterator[None]:
        """A library's own words could quote the value."""
        try:
            yield
        except (ValueError, TypeError, ArithmeticError):
            raise self._refusal(column, "is not of its column's type") from None

    def _refusal(self, column: str | None, problem: str) -> Refused:
        if column and self._kinds[column] == "decimal":
            problem += f", since that keeps {self._target.DECIMAL_DIGITS} digits of a decimal"
        place = f"{self._name}.{column}" if column else self._name
        return Refused(f"A value in {place} {problem}.", f"Nothing was copied. {self._way_forward()}")

    def _way_forward(self) -> str:
        name = self._source.dataset
        if self._source.NAME == "Postgres":
            dump = f"pg_dump --schema={name} --schema={name}_staging --schema={name}_masked --file={name}.sql DATABASE"
            return f"A folder is SQLite too. To keep every value, copy to another Postgres, or back up with `{dump}`."
        if self._is_same_kind:
            return f"To keep every value, back up prod/{name}.db with SQLite's `VACUUM INTO`."
        return "Correct the value. History keeps it until it expires, or until you `forget` its record."
