"""A new row may refer to a forgotten record. Its finding must not bring that key back into the logs."""

import json
import re
from contextlib import suppress

from pipeline.definition.foreign_keys import ForeignKey
from pipeline.records import Finding
from pipeline.run.erasure.mentions import Mentions
from pipeline.run.plan import Draft, Run
from pipeline.values import Row
from pipeline.wording import SHOWN_VALUE


def hide_forgotten_parents(run: Run, draft: Draft) -> Draft:
    if not run.before.forgotten:
        return draft
    for number, finding in enumerate(run.gate.findings):
        if finding.check != "reference" or not finding.table:
            continue
        forgotten: list[Row] = []
        for key in run.dataset.tables[finding.table].references:
            if key.columns[0] == finding.column:
                forgotten += [cells for cells in _parents(finding, key) if _is_forgotten(run, key, cells)]
        if forgotten:
            run.gate.findings[number] = Mentions({finding.table: forgotten}, ()).out_of_finding(finding)
    return draft


def _parents(finding: Finding, key: ForeignKey) -> list[Row]:
    """The unknown parents that the finding names, in its examples and its message, each by the referring cells."""
    named = [[(row.key | row.values).get(column) for column in key.columns] for row in finding.examples]
    cells = " with ".join(f"{re.escape(column)} {SHOWN_VALUE}" for column in key.columns)
    if title := re.match(f"{cells} is not in ", finding.message):
        with suppress(ValueError):  # Control characters are not escaped as JSON does it.
            named.append([json.loads(value) for value in title.groups()])
    return [dict(zip(key.columns, values, strict=True)) for values in named]


def _is_forgotten(run: Run, key: ForeignKey, cells: Row) -> bool:
    # Imported late, so that a run with nothing new does not pay for pyarrow.
    from pipeline.rows.forgotten import key_digest, key_origin

    parent = run.dataset.tables[key.parent]
    values = {in_parent: str(cells[name]) for name, in_parent in key.pairs.items()}
    return values.keys() == set(parent.key) and any(
        key_digest(keys.salt, [values[name] for name in parent.key]) in spellings
        for keys in run.before.forgotten_in(key.parent, key_origin(parent))
        for spellings in keys.digests
    )
