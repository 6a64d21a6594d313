"""Queries that find offending rows: a dataset's `tests/*.sql`, and those in its suites."""

import re
from collections.abc import Collection, Container
from dataclasses import replace
from pathlib import Path

from pipeline.definition.settings import read_text
from pipeline.definition.templates import JINJA_COMMENT, JINJA_TAG, SqlFile
from pipeline.definition.tolerances import check_names
from pipeline.errors import Invalid
from pipeline.sql_tokens import COMMENT, QUOTED_NAME, TEXT

_SCHEMA = r'["`\[]?(?P<schema>\w+)["`\]]?\s*\.\s*'
_NAME = rf"(?:{_SCHEMA})?(?P<written>{QUOTED_NAME}|`\w+`|\[\w+]|\w+)"
_TOKENS = re.compile(f"{TEXT}|{COMMENT}|{JINJA_TAG}|{JINJA_COMMENT}|{_NAME}")


def with_bare_names(sql: SqlFile, dataset: str, known: Container[str]) -> SqlFile:
    """A table's bare name would read production as it is now. This makes it mean the same as `ref()`."""
    # A column or an alias may have a table's name. That only makes the query run more often.
    mentioned: dict[str, int] = {}

    def without_schema(token: re.Match[str]) -> str:
        name, schema = (token["written"] or "").strip('"`[]').lower(), (token["schema"] or "").lower()
        if name not in known or schema not in ("", "main", dataset):
            return token[0]
        mentioned.setdefault(name, sql.text.count("\n", 0, token.start()) + 1)
        return token["written"]

    text = _TOKENS.sub(without_schema, sql.without_semicolon)
    if not mentioned:
        return sql
    shadows = ", ".join(f"\"{name}\" AS NOT MATERIALIZED (SELECT * FROM {{{{ ref('{name}') }}}})" for name in mentioned)
    return replace(sql, text=f"WITH {shadows} SELECT * FROM ({text}\n) AS found", reads=sql.reads | mentioned)


def read_tests(root: Path, dataset: str, known: Container[str], others: Collection[str]) -> dict[str, SqlFile]:
    """`others` are the files of its models and views."""
    tests: dict[str, SqlFile] = {}
    for path in sorted((root / "datasets" / dataset / "tests").rglob("[!.]*.[sS][qQ][lL]")):
        if (file := path.relative_to(root).as_posix()) in others:
            continue
        if path.stem in tests or path.stem in check_names():
            other = tests[path.stem].name if path.stem in tests else "one of Lockgate's own checks"
            raise Invalid(f"{file} has the same name as {other}, so `checks` could not tell them apart.", "Rename it.")
        sql = tests[path.stem] = with_bare_names(SqlFile.parse(file, read_text(root, path)), dataset, known)
        if "changed" in sql.calls:
            raise Invalid(f"{sql.place_of_word('changed')}: only a model can read changed(). Write ref().")
        if not sql.reads:
            raise Invalid(f"{file}, line 1: this test reads no table, so it would check nothing. Read one with ref().")
    return tests
