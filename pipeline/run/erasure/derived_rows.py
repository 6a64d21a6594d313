"""Follows one record through the models, by column lineage and references, to the rows that hold its values."""

from collections import defaultdict
from dataclasses import dataclass, field

from pipeline.definition.dataset import Dataset
from pipeline.definition.lineage import Input, Inputs, trace_model
from pipeline.store.erasing.erasure import OwnRecord
from pipeline.store.erasing.kept_rows import KeptRows, Patterns, fits
from pipeline.store.shapes import QUARANTINE
from pipeline.values import Row

# Two equal values of these types need not compare as equal once a model has handled them.
_INEXACT = ("float", "json")
_Lineage = dict[str, Inputs]


@dataclass
class Trace:
    """What one table has of the record."""

    # The columns that are made from the record's table.
    carried: set[str]
    # The rows that must not stay published, and further ones whose earlier versions must go.
    gone: Patterns = field(default_factory=list)
    past: Patterns = field(default_factory=list)
    # Every version of all those.
    rows: list[Row] = field(default_factory=list)
    # Those rows are about the record alone, unlike a total for its town.
    is_own: bool = True
    # Every row that was made from the record is among them.
    is_complete: bool = True
    # Rows that may be made from the record would stay.
    is_in_doubt: bool = False
    # A dimension whose rows may stay, as they are not the record's but what many records point to.
    is_spared: bool = False


def seen_by_models(dataset: Dataset, record: OwnRecord) -> list[Row]:
    """The versions of the record that a model could read."""
    reads_quarantine = any(QUARANTINE.name in dataset.reads(name) for name in dataset.models)
    return record.rows + (record.set_aside if reads_quarantine else [])


def trace_record(dataset: Dataset, kept: KeptRows, record: OwnRecord) -> dict[str, Trace]:
    """For each model that carries values of the record's table."""
    tracer = _Tracer(dataset, kept, record)
    for name in dataset.tables:
        tracer.visit(name)
    return {name: trace for name, trace in tracer.traces.items() if name != record.target.table}


def _linked(rows: list[Row], link: dict[str, str]) -> Patterns:
    """The different values that the rows give to the linked columns of a model."""
    origins = link.values()
    values = dict.fromkeys(tuple(row[origin] for origin in origins) for row in rows if row.keys() >= set(origins))
    return [dict(zip(link, cells, strict=True)) for cells in values]


def _filled(cells: Row) -> Row:
    return {column: value for column, value in cells.items() if value is not None}


class _Tracer:
    def __init__(self, dataset: Dataset, kept: KeptRows, record: OwnRecord) -> None:
        self._dataset, self._kept, self._own = dataset, kept, record.target.table
        rows = [*record.key, *seen_by_models(dataset, record)]
        self.traces = {self._own: Trace(set(record.shape.columns), record.key, rows=rows)}
        # Each column that refers to the record's table, with the column that it names there.
        self._referring: dict[tuple[str, str], str] = {}

    def visit(self, name: str) -> None:
        if name == self._own:
            return
        dataset, table = self._dataset, self._dataset.tables[name]
        lineage = trace_model(table, dataset.models[name], dataset.tables, dataset.views) if table.model else {}
        self._note_references(name, lineage)
        routes: dict[tuple[tuple[str, ...], str], set[str]] = defaultdict(set)
        for column, inputs in lineage.items():
            for given in filter(self._carries, inputs):
                routes[given.route, given.table].add(column)
        if not routes:
            return
        trace = self.traces[name] = Trace(set().union(*routes.values()))
        is_one_row = len({route for route, _ in routes}) == 1
        for (route, read), columns in routes.items():
            own = {column: lineage[column] for column in columns}
            trace.is_complete &= self._follow(name, trace, read, route, own, is_one_row=is_one_row)
        trace.is_own &= is_one_row
        trace.rows = self._kept.versions(name, trace.gone + trace.past)
        self._judge(name, trace)

    def _carries(self, given: Input) -> bool:
        trace = self.traces.get(given.table)
        return trace is not None and not trace.is_spared and given.column in trace.carried

    def _note_references(self, name: str, lineage: _Lineage) -> None:
        for column, inputs in lineage.items():
            named = {self._referring.get((given.table, given.column)) if given.copied else None for given in inputs}
            if len(named) == 1 and (parent := named.pop()):
                self._referring[name, column] = parent
        for key in self._dataset.tables[name].references:
            if key.parent == self._own:
                self._referring |= {(name, column): held for column, held in key.pairs.items()}

    def _copies(self, name: str, read: str, route: tuple[str, ...], lineage: _Lineage) -> dict[str, str]:
        """The columns that are nothing but a column of `read`, each with its name there."""
        tables, copies = self._dataset.tables, {}
        for column, inputs in lineage.items():
            origins = {given.column for given in inputs if given.table == read}
            # In a union with an unrelated table, an equal value may be somebody else's.
            unmixed = all(given.copied and given.route == route and self._carries(given) for given in inputs)
            if unmixed and len(origins) == 1:
                origin, kind = origins.pop(), tables[name].columns[column].type
                if kind == tables[read].columns[origin].type and (kind not in _INEXACT or column in tables[name].key):
                    copies[column] = origin
        return copies

    def _follow(
        self, name: str, trace: Trace, read: str, route: tuple[str, ...], lineage: _Lineage, *, is_one_row: bool
    ) -> bool:
        """Adds the rows that got values of the record from `read`, by one route. Returns whether it has found all.

        A link maps columns of the model to the columns of `read` that they copy.
        """
        table, upstream = self._dataset.tables[name], self.traces[read]
        copies = self._copies(name, read, route, lineage)
        never_deletes = table.write != "mirror"
        # A row that two records have a part in cannot simply be deleted.
        may_delete = upstream.is_own and (is_one_row or not never_deletes)
        whole_past = upstream.is_complete and not self._kept.outlives(name, read, never_deletes=never_deletes)
        windows = [given.within for inputs in lineage.values() for given in inputs if self._carries(given)]

        def stays_within(link: dict[str, str]) -> bool:
            """No window function moves a value to a row that differs in these columns."""
            return all(within is None or within >= {(read, origin) for origin in link.values()} for within in windows)

        # First choice: the rows that copy the key, or refer to it.
        link = self._key_link(name, read, copies, is_one_row=is_one_row)
        if link is not None and (may_delete or not never_deletes):
            (trace.gone if may_delete else trace.past).extend(_linked(upstream.rows, link))
            trace.is_own &= may_delete
            return stays_within(link) and (read == self._own or whole_past)

        # Second choice: the earlier rows of the group in which the record was counted.
        trace.is_own = False
        copied = _linked(upstream.rows, copies)
        group = {column: origin for column, origin in copies.items() if column in table.key}
        if group and not never_deletes:
            # Rows that lack a value may have been given a default, so only the group itself must be known.
            known = [cells for cells in copied if None not in map(cells.get, group)]
            trace.past += map(_filled, known)
            return len(known) == len(copied) and stays_within(group) and whole_past

        # Last choice: the rows with copied values that only this record had.
        if not (copies and may_delete):
            return False
        unique = []
        for cells in filter(None, map(_filled, copied)):
            in_input = {copies[column]: value for column, value in cells.items()}
            if not self._kept.is_shared(read, in_input, upstream.gone):
                unique.append(cells)
        trace.gone += unique
        # Such a row says no more than that some record has these values, and another still does.
        is_list_of_values = copies.keys() == lineage.keys() and lineage.keys() >= set(table.key)
        return (len(unique) == len(copied) or is_list_of_values) and stays_within(copies) and whole_past

    def _key_link(self, name: str, read: str, copies: dict[str, str], *, is_one_row: bool) -> dict[str, str] | None:
        """The model's columns that have a whole key of `read`, each with its name there."""
        parent = self._dataset.tables[read]
        keys = [parent.key, (parent.surrogate,)] if parent.surrogate else [parent.key]
        for key in keys:
            if set(key) <= set(copies.values()):
                return {column: origin for column, origin in copies.items() if origin in key}
        referring = {
            column: origin
            for (table, column), origin in self._referring.items()
            if table == name and column not in self.traces[name].carried
        }
        if read == self._own and is_one_row and sorted(referring.values()) in map(sorted, keys):
            return referring
        return None

    def _judge(self, name: str, trace: Trace) -> None:
        """Notes whether the model has rows that the trace cannot vouch for, and whether those may stay."""
        tables, kept = self._dataset.tables, self._kept
        table, shape = tables[name], kept.contract.tables[name]
        never_deletes = table.write != "mirror"
        # A mirror's published rows are built again, and so only its past is in question.
        lasting = kept.places(name) if never_deletes else kept.pasts(name)
        searched = [place for place, old in lasting if trace.is_complete and fits(old, shape, trace.gone + trace.past)]
        doubtful = any(place not in searched and not kept.is_empty(place) for place, _ in lasting)
        is_referenced = any(name in other.parents for other in tables.values())
        trace.is_spared = doubtful and never_deletes and is_referenced and not trace.carried & table.sensitive
        trace.is_in_doubt = doubtful and not trace.is_spared
