"""One table, as it is, on dlt's Arrow path. Usage: load_with_dlt.py FORM SOURCE TARGET_URL WORKING_FOLDER [KEY...]

With a key it merges, and otherwise it appends.
"""

import os
import sys

os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"

import dlt

form, source, url, folder, *key = sys.argv[1:]


def tables():
    if form == "csv":
        import pyarrow.csv

        yield pyarrow.csv.read_csv(source)
    elif form == "jsonl":
        import pyarrow.json

        yield pyarrow.json.read_json(source)
    elif form == "parquet":
        import pyarrow.parquet

        yield from pyarrow.parquet.ParquetFile(source).iter_batches()
    elif form == "xlsx":
        import pandas as pd

        yield pd.read_excel(source, engine="calamine")
    else:
        import pyarrow as pa
        from dlt.sources.helpers.rest_client import RESTClient
        from dlt.sources.helpers.rest_client.paginators import JSONResponseCursorPaginator

        paginator = JSONResponseCursorPaginator(cursor_path="next_cursor") if form == "tokens" else None
        yield from map(pa.Table.from_pylist, RESTClient(source, paginator=paginator).paginate(""))


if form in ("sqlite", "postgres"):
    from dlt.sources.sql_database import sql_table

    resource = sql_table(source.replace("postgresql:", "postgresql+psycopg2:"), "records", backend="pyarrow")
else:
    resource = dlt.resource(tables, name="records")
if key:
    resource.apply_hints(write_disposition="merge", primary_key=key)
if url.startswith("sqlite"):
    # Without primary keys its merge is quadratic.
    destination, dataset = dlt.destinations.sqlalchemy(url, create_primary_keys=bool(key)), "main"
else:
    destination, dataset = dlt.destinations.postgres(url), "merged" if key else "appended"
# Parquet reaches Postgres through ADBC.
dlt.pipeline("peer", pipelines_dir=folder, destination=destination, dataset_name=dataset).run(
    resource, loader_file_format="parquet"
)
