"""Runs a dataset's cleaning function, and holds it to its side of the bargain."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipeline.definition.code import Code
from pipeline.definition.literals import quoted_crash
from pipeline.definition.schema import Column, Table
from pipeline.errors import Failure
from pipeline.quoting import quoting_if
from pipeline.sources.text import text_array
from pipeline.sources.typed_columns import as_texts, is_cast_already, one_piece, texts_of
from pipeline.values import NUMBERS

if TYPE_CHECKING:
    import pandas as pd

# A cleaning function sets a row aside by giving the reason in this column.
REJECT = "_reject"
_INDEX = "_record"
_ADVICE = "Ask the dataset's author to correct the cleaning function."


@dataclass(frozen=True)
class Cleaned:
    columns: dict[str, pa.Array]
    # For each row, the record that it came from.
    origins: NDArray[np.int64]
    # For each column of Python objects, which of them were text before all were made so.
    were_text: dict[str, pa.Array] = field(default_factory=dict)


def clean(records: pa.Table, table: Table, code: Code, *, may_quote: bool) -> Cleaned:
    if not table.clean:
        columns = {name: _as_read(records[origin], table.column_as_cast(name)) for name, origin in table.inputs.items()}
        return Cleaned(columns, np.arange(len(records)))

    import pandas as pd

    function = code.function(table.clean)
    frame = as_texts(records).to_pandas(types_mapper={pa.string(): pd.StringDtype("pyarrow")}.get)
    frame.index = pd.RangeIndex(len(frame), name=_INDEX)
    try:
        result = function(frame)
    except Exception as error:
        raise _crash(error, table, code, may_quote) from error if may_quote else None

    if not isinstance(result, pd.DataFrame):
        raise Failure(f"{table.clean} returned {type(result).__name__}, not a DataFrame.", _ADVICE)
    if len(result) and (result.index.name != _INDEX or not result.index.isin(frame.index).all()):
        raise Failure(
            f"{table.clean} replaced the index, so its rows cannot be traced to their records.",
            "Keep the index: avoid reset_index, merge and groupby in a cleaning function.",
        )
    if missing := [name for name in table.inputs.values() if name not in result.columns]:
        raise Failure(f"{table.clean} did not return the column {', '.join(missing)}.", _ADVICE)
    result = result.sort_index(kind="stable")
    wanted = table.inputs | ({REJECT: REJECT} if REJECT in result.columns else {})
    were_text = {
        name: pa.array([isinstance(value, str) for value in result[origin]], pa.bool_())
        for name, origin in table.inputs.items()
        if table.columns[name].type in NUMBERS and pd.api.types.is_object_dtype(result[origin])
    }
    columns = {name: _array(result[origin]) for name, origin in wanted.items()}
    return Cleaned(columns, result.index.to_numpy(np.int64), were_text)


def _as_read(values: pa.ChunkedArray, column: Column) -> pa.Array:
    return one_piece(values) if is_cast_already(values, column) else texts_of(values)


def _crash(error: Exception, table: Table, code: Code, may_quote: bool) -> Failure:
    with quoting_if(lambda: may_quote):
        place, detail = code.line_of(error) or code.folder, quoted_crash(error, code)
    return Failure(f"The cleaning function {table.clean} crashed at {place}: {detail}", _ADVICE)


def _array(series: "pd.Series[Any]") -> pa.Array:
    if series.dtype != object:
        values = one_piece(pa.array(series, from_pandas=True))
        if not pa.types.is_nested(values.type):
            return values
    return text_array(series.astype(object).where(series.notna(), None).tolist())
