"""The subscriber job without a gate: the dataset's own cleaning function, plain casts, and no checks."""

import runpy
import sqlite3
from pathlib import Path

import pandas as pd

CLEAN = runpy.run_path(str(Path(__file__).parents[2] / "datasets/subscribers/clean.py"))["students"]
COLUMNS = ["uuid", "name", "dob", "sex", "email", "street", "city", "state", "zip_code"]
COLUMNS += ["job_id", "num_course_taken", "career_path_id", "time_spent_hrs"]
KEYS = {"students": "uuid", "jobs": "job_id", "career_paths": "career_path_id"}


def students(frame):
    frame = CLEAN(frame.astype({name: "string" for name in frame.columns if name != "uuid"}))
    frame = frame.dropna(subset=["job_id", "num_course_taken"])[COLUMNS]
    whole = {
        name: frame[name].astype("Float64").astype("Int64") for name in ("job_id", "num_course_taken", "career_path_id")
    }
    return frame.assign(
        **whole, time_spent_hrs=frame["time_spent_hrs"].astype("Float64"), dob=frame["dob"].astype("date32[pyarrow]")
    )


def tables(source, chunk_rows=None):
    """Each table's name and frames."""
    connection = sqlite3.connect(f"file:{source}?mode=ro", uri=True, check_same_thread=False)
    raw = pd.read_sql("SELECT * FROM cademycode_students", connection, chunksize=chunk_rows)
    return {
        "jobs": [pd.read_sql("SELECT DISTINCT * FROM cademycode_student_jobs", connection)],
        "career_paths": [pd.read_sql("SELECT * FROM cademycode_courses", connection)],
        "students": map(students, raw if chunk_rows else [raw]),
    }
