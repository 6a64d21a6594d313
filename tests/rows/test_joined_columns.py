"""A wide table's rows are joined in groups of columns, which must not show in the result."""

import pyarrow as pa
import pytest

from pipeline.joined_columns import joined_columns


@pytest.mark.parametrize("width", [1, 32, 33, 600])
def test_any_number_of_columns_gives_each_row_its_values_in_order(width):
    rows = [[None] * width, [b""] * width, [b"%d" % n if n % 3 else None for n in range(width)]]
    columns = [pa.array(values, pa.binary()) for values in zip(*rows, strict=True)]
    wanted = [b",".join(b"?" if value is None else value for value in row) for row in rows]
    assert joined_columns(columns, between=b",", null=b"?").to_pylist() == wanted
