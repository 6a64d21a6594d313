"""Usage: with_pandas.py SOURCE TARGET_FILE"""

import sqlite3
import sys

from job import tables

with sqlite3.connect(sys.argv[2]) as target:
    for name, (frame,) in tables(sys.argv[1]).items():
        frame.to_sql(name, target, if_exists="replace", index=False)
