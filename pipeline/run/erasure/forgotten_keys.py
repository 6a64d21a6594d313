"""The key of a record to forget, and the digests by which production remembers not to take it again."""

import secrets
from collections.abc import Collection, Sequence
from typing import Any

import pyarrow as pa

from pipeline.definition.schema import Column
from pipeline.errors import Invalid
from pipeline.rows.cast import cast
from pipeline.rows.forgotten import cell_digests, key_digest, key_origin, key_texts
from pipeline.run.session import Session
from pipeline.store import history
from pipeline.store.erasing.erasure import Target
from pipeline.store.state import ForgottenKeys, State
from pipeline.values import ColumnType, plain
from pipeline.wording import count, suggestion


class TypedKey:
    """A key as a steward typed it."""

    def __init__(self, session: Session, table: str, values: Sequence[str]) -> None:
        state = session.production.state()
        if table not in (tables := history.table_names(session.production.contract(), state)):
            raise Invalid(f"{session.db.dataset} has no table {table}. {suggestion(table, tables)}")
        # The table may have been dropped from the definitions, and still be retained.
        self._name, self._table = table, session.dataset.tables.get(table)
        self._origin = key_origin(self._table) if self._table else ""
        if self._table:
            self._columns = {column: self._table.columns[column] for column in self._table.key}
        else:
            shapes = [*(old.shape for old in state.archives), *session.production.contract().tables.values()]
            shape = next(shape for shape in reversed(shapes) if shape.name == table)
            self._columns = {column: Column(type=shape.columns[column]) for column in shape.key}
        if len(values) != len(self._columns):
            raise Invalid(f"Give {count(len(self._columns), 'value')} for the key: {', '.join(self._columns)}.")
        self._typed = dict(zip(self._columns, values, strict=True))
        self._as_sent = {self._columns[column].origin or column: text for column, text in self._typed.items()}

    def _array(self, column: str, kind: ColumnType, text: str) -> pa.Array:
        declared = self._table.columns.get(column) if self._table else None
        settings = Column(type=kind, timezone="UTC", format=declared.format if declared else None)
        return cast(pa.array([text]), settings, decimal_digits=1000).values

    def _value(self, column: str, kind: ColumnType, text: str) -> Any:
        return plain(self._array(column, kind, text)[0].as_py(), kind)

    @property
    def target(self) -> Target:
        key = {column: self._value(column, self._columns[column].type, text) for column, text in self._typed.items()}
        return Target(self._name, None if None in key.values() else key, self._typed, self._as_sent, self._value)

    def _digests(self, salt: str) -> list[str]:
        """Of the key as it was typed and, if it fits its types, as it is cast."""
        texts = [key_texts(c, self._array(c, self._columns[c].type, text))[0] for c, text in self._typed.items()]
        return sorted({key_digest(salt, key) for key in (list(self._typed.values()), texts) if all(key)})

    def shut_out(self, state: State, values: Collection[str]) -> None:
        """Adds the key to those that `state` keeps out. `values` are the texts that only this record had."""
        new = ForgottenKeys(
            table=self._name,
            origin=self._origin,
            columns={name: column.type for name, column in self._columns.items()},
            fields=list(self._as_sent),
            salt=secrets.token_hex(16),
        )
        blank = {"salt": new.salt, "digests": [], "cells": {}}
        keys = next((known for known in state.forgotten if known.model_copy(update=blank) == new), new)
        if keys is new:
            state.forgotten.append(new)
        digests = self._digests(keys.salt)
        keys.digests.append(digests)
        if digests and values:
            keys.cells[digests[0]] = cell_digests(keys.salt, list(self._typed.values()), values)

    def let_in(self, state: State) -> bool:
        """Returns whether it had been shut out."""
        found = False
        for keys in state.forgotten_in(self._name, self._origin):
            own = set(self._digests(keys.salt))
            others = [spellings for spellings in keys.digests if not own.intersection(spellings)]
            found |= others != keys.digests
            keys.digests = others
            left = {spelling for spellings in others for spelling in spellings}
            keys.cells = {first: cells for first, cells in keys.cells.items() if first in left}
        state.forgotten = [keys for keys in state.forgotten if keys.digests]
        return found
