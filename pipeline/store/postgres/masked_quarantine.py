"""What the masked readers see of an entry of quarantine: as much as a log would quote, or less."""

from pipeline.places import WITH_NAMED_FIELDS_PATTERN
from pipeline.quoting import unsafe_cells
from pipeline.records import Cause
from pipeline.store.clearance import never_marked
from pipeline.store.shapes import Contract, Shape
from pipeline.store.sql_text import literal
from pipeline.store.state import State

# The others may word a problem with what they have read.
_WITH_FIXED_WORDS = "'cast', 'required', 'reference', 'duplicate_key', 'expectation'"
_PROBLEM = (
    f"CASE WHEN cause ->> 'check' IN ({_WITH_FIXED_WORDS}) THEN cause ->> 'problem'"
    " ELSE 'fails the ' || (cause ->> 'check') || ' check' END"
)
_CAUSES = "jsonb_array_elements(t.causes) WITH ORDINALITY AS listed (cause, number)"
_HAS_NAMED_FIELDS = f"(t.place IS NULL OR t.place ~* {literal(WITH_NAMED_FIELDS_PATTERN)})"


def masked_entry(contract: Contract, state: State) -> dict[str, str]:
    """Expressions for some columns of a table like quarantine, which is called `t`."""
    shapes, may_slip = contract.tables.values(), bool(state.last_marked)
    cleared = {shape.name: sorted(never_marked(shape, state)) for shape in shapes}

    def among(columns: dict[str, list[str]]) -> str:
        cases = " ".join(f"WHEN {literal(name)} THEN {_texts(own)}" for name, own in columns.items())
        return f"CASE t.table_name {cases} END"

    vouched = " ".join(f"WHEN {literal(shape.name)} THEN {_safe_in_a_line(shape, state)}" for shape in shapes)
    is_aligned = _HAS_NAMED_FIELDS if may_slip else "true"
    cells = f"CASE WHEN {is_aligned} THEN {among(cleared)} ELSE CASE t.table_name {vouched} END END"
    value = f"CASE WHEN {is_aligned} AND cause ->> 'column' = ANY ({among(cleared)}) THEN cause -> 'value' END"
    cause = f"'check', cause -> 'check', 'column', cause -> 'column', 'problem', {_PROBLEM}, 'value', {value}"
    columns = "concat_ws(' with ', cause ->> 'column', (SELECT string_agg(other, ' with ')"
    columns += " FROM jsonb_array_elements_text(cause -> 'other_columns') AS other))"
    return {
        "reasons": f"(SELECT string_agg(ltrim({columns} || ' ' || {_PROBLEM}), '; ' ORDER BY number) FROM {_CAUSES})",
        "causes": f"(SELECT jsonb_agg(jsonb_strip_nulls(jsonb_build_object({cause})) ORDER BY number) FROM {_CAUSES})",
        "cleaned": f"(SELECT jsonb_object_agg(key, value) FROM jsonb_each(t.cleaned) WHERE key = ANY ({cells}))",
        # Without the file's name.
        "place": "regexp_replace(t.place, '^.*, ', '')",
    }


def _texts(texts: list[str]) -> str:
    return f"CAST(ARRAY[{', '.join(map(literal, texts))}] AS text[])"


def _safe_in_a_line(shape: Shape, state: State) -> str:
    """The list of columns that `unsafe_cells` leaves, in a line of a CSV file or a sheet."""
    # The line may have had a sensitive field for another table, so this one never counts as having none.
    marked = shape.columns.keys() - never_marked(shape, state) | {""}

    def safe_after(*causes: Cause) -> list[str]:
        return sorted(shape.columns.keys() - unsafe_cells(shape.columns, shape.key, marked, "x.csv, line 2", causes))

    def fails(*checks: str) -> str:
        return " OR ".join(f"""t.causes @> '[{{"check": "{check}"}}]'""" for check in checks)

    keys = safe_after(Cause(check="cast", problem=""))
    faulty = f"SELECT FROM {_CAUSES} WHERE cause ->> 'column' = name OR jsonb_exists(cause -> 'other_columns', name)"
    sound = f"ARRAY(SELECT name FROM unnest({_texts(keys)}) AS name WHERE NOT EXISTS ({faulty}))"
    typed = [column for column in safe_after() if shape.columns[column] != "text"]
    return (
        f"CASE WHEN {fails('unreadable')} THEN NULL WHEN {fails('cast', 'required', 'cleaning')} THEN {sound}"
        f" ELSE {sound} || {_texts(typed)} END"
    )
