"""From a dataset's definitions to the contract that production should have."""

from collections.abc import Callable, Mapping
from functools import partial

from pipeline.definition.dataset import Dataset
from pipeline.definition.workspace import WorkspaceSettings
from pipeline.errors import Invalid
from pipeline.store.database import Database
from pipeline.store.production import LEDGER, Production
from pipeline.store.queries import timelines
from pipeline.store.queries.telling_models import telling_columns
from pipeline.store.queries.view_columns import view_columns
from pipeline.store.shapes import QUARANTINE, Contract, DictionaryEntry, Shape
from pipeline.store.sql_text import literal, quote

Relations = Callable[[str], str]


def contract_of(dataset: Dataset, db: Database, settings: WorkspaceSettings | None) -> Contract:
    tables = shapes_of(dataset)
    if (masked_readers := settings.masked_readers if settings else None) and not db.CAN_MASK:
        raise Invalid(
            f"lockgate.yml sets masked_readers, but {db.NAME} has no roles: whoever opens the file sees every value.",
            "Use Postgres. Or remove the setting, and give those readers an export in place of the file.",
        )
    stored = macros(db, tables, db.as_stored_in_view, partial(timelines.in_view, db, tables))
    return Contract(
        tables=tables,
        views={name: sql.render(stored) for name, sql in dataset.views.items()},
        dictionary=_dictionary(dataset),
        readers=settings.readers if settings else None,
        masked_readers=masked_readers,
        said_safe=_said_safe(dataset) if masked_readers else {},
        telling=telling_columns(dataset),
    )


def _said_safe(dataset: Dataset) -> dict[str, tuple[str, ...]]:
    said = {name: view.said_safe for name, view in dataset.settings.views.items()}
    said |= {name: table.said_safe for name, table in dataset.tables.items()}
    return {name: columns for name, columns in said.items() if columns}


def shapes_of(dataset: Dataset) -> dict[str, Shape]:
    return {name: _shape(dataset, name) for name in dataset.tables}


def _shape(dataset: Dataset, name: str) -> Shape:
    table = dataset.tables[name]
    narrowed_by = [
        other.per for model, other in dataset.tables.items() if other.per and name in (model, *dataset.reads(model))
    ]
    looked_up = [*(key.columns for key in table.references), *((c,) for c in narrowed_by if c in table.columns)]
    indexes = [*(columns for columns in looked_up if {*columns} != {*table.key[: len(columns)]}), *table.indexes]
    in_history = [other.per for model, other in dataset.tables.items() if name in dataset.histories_read(model)]
    return Shape(
        name=name,
        columns={column: settings.type for column, settings in table.columns.items()},
        key=table.key,
        append_only=table.write == "append",
        surrogate=table.surrogate,
        stamps={column: settings.stamp for column, settings in table.columns.items() if settings.stamp},
        derived_from=tuple(read for read in dataset.reads(name) if read in dataset.tables),
        histories_read=dataset.histories_read(name),
        sensitive=tuple(sorted(table.sensitive)),
        traced=tuple(column for column in table.columns if (name, column) in dataset.traced),
        indexes=tuple(dict.fromkeys(indexes)),
        history_indexes=tuple(column for column in table.columns if column in in_history),
        references=tuple(table.references),
    )


def _dictionary(dataset: Dataset) -> list[DictionaryEntry]:
    entries = []
    for name, table in dataset.tables.items():
        entries.append(DictionaryEntry(table_name=name, type="table", description=table.description, grain=table.grain))
        entries += [
            DictionaryEntry(
                table_name=name,
                column_name=column,
                type=settings.type,
                description=settings.description,
                is_key=column in table.key,
                required=column in table.required,
                sensitive=settings.sensitive,
                refers_to="; ".join(key.target_of(column) for key in table.references if column in key.columns),
            )
            for column, settings in table.columns.items()
        ]
    for name, view in dataset.settings.views.items():
        entries.append(DictionaryEntry(table_name=name, type="view", description=view.description, grain=view.grain))
        entries += [
            DictionaryEntry(table_name=name, column_name=column, type="", description=settings.description)
            for column, settings in view.columns.items()
        ]
    return entries


def view_entries(
    dataset: Dataset, view: str, columns: list[str], sensitive: Mapping[str, set[str]]
) -> list[DictionaryEntry]:
    """For the columns that the database says the view has, given each table's sensitive ones."""
    described = dataset.settings.views[view].columns
    return [
        DictionaryEntry(
            table_name=view,
            column_name=name,
            type=column.type or "",
            description=described[name].description if name in described else "",
            sensitive=any(origin in sensitive[table] for table, origin in column.shows),
        )
        for name, column in view_columns(dataset, view, columns, dataset.tables).items()
    ]


def unchanged_views(dataset: Dataset, db: Database, contract: Contract, version: int | None = None) -> list[str]:
    """Those that the definitions have as this contract of a version has them, along with any that they read."""
    tables, version = contract.tables, version or Production(db).state().version
    stored = macros(db, tables, db.as_stored_in_view, partial(timelines.as_stored, db, tables, version))
    found: list[str] = []
    for name, sql in dataset.views.items():
        is_readable = sql.reads.keys() <= {*tables, *found, *LEDGER}
        if is_readable and sql.render(stored) == contract.views.get(name):
            found.append(name)
    return found


def macros(
    db: Database, shapes: dict[str, Shape], relation: Relations, history: Relations | None = None
) -> dict[str, Callable[..., str]]:
    """What a Jinja SQL file may call. `relation` and `history` decide whether it reads production or the candidate."""

    def quarantined(table: str) -> str:
        typed = [
            f"{db.json_value('cleaned', name, kind)} AS {quote(name)}" for name, kind in shapes[table].columns.items()
        ]
        entries = f"{relation(QUARANTINE.name)} AS q WHERE table_name = {literal(table)}"
        return f"(SELECT {', '.join(typed)}, reasons AS _reasons FROM {entries})"

    def rounded(value: object, digits: object) -> str:
        if not (isinstance(digits, int) and digits < 0):
            return db.MACROS["round"].format(value, digits)
        # SQLite would take that for 0.
        return f"({rounded(f'({value}) / {10**-digits}.0', 0)} * {10**-digits})"

    dialect: dict[str, Callable[..., str]] = {name: text.format for name, text in db.MACROS.items()}
    dialect |= {"round": rounded, "cast": db.cast_for_anyone}
    dialect |= {"history": history} if history else {}
    return dialect | {"ref": relation, "quarantined": quarantined, "json_value": db.json_value}


def with_views(
    dataset: Dataset,
    db: Database,
    shapes: dict[str, Shape],
    table: Relations,
    history: Relations,
    ledger: Relations | None = None,
) -> Relations:
    """Extends `table` to views, whose SQL then reads whatever `table` gives."""

    def relation(name: str) -> str:
        if name in dataset.views:
            return f"({dataset.views[name].render(macros(db, shapes, relation, history))})"
        return table(name) if name in shapes or name == QUARANTINE.name else (ledger or db.published)(name)

    return relation


def views_as_of(dataset: Dataset, db: Database, shapes: dict[str, Shape], table: Relations, version: int) -> Relations:
    """The same for a version, whose rows `table` gives. Its history and ledger end there."""

    def ledger(name: str) -> str:
        return f"(SELECT * FROM {db.published(name)} WHERE version <= {version:d})"

    return with_views(dataset, db, shapes, table, partial(timelines.as_of, db, version), ledger)
