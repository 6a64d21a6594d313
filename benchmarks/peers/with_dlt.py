"""Usage: with_dlt.py SOURCE TARGET_URL append|merge WORKING_FOLDER"""

import os
import sys

os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"

import dlt
from job import KEYS, tables

source, url, disposition, folder = sys.argv[1:]
if url.startswith("sqlite"):
    # Without primary keys its merge is quadratic.
    destination, files = dlt.destinations.sqlalchemy(url, create_primary_keys=disposition == "merge"), "parquet"
else:
    destination, files = dlt.destinations.postgres(url), "csv"
# Frames take dlt's Arrow path, which skips its row-by-row normalising.
resources = [
    dlt.resource((frame for frame in frames), name=name, write_disposition=disposition, primary_key=KEYS[name])
    for name, frames in tables(source, 50_000).items()
]
dataset = "main" if url.startswith("sqlite") else disposition
pipeline = dlt.pipeline("peer", pipelines_dir=folder, destination=destination, dataset_name=dataset)
pipeline.run(resources, loader_file_format=files)
