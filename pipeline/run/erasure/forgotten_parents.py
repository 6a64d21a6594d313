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
    for number, finding in enumerate(run.gate.findings if run.before.forgotten else ()):
        if finding.check == "reference" and finding.table:
            keys = (key for key in run.dataset.tables[finding.table].references if key.columns[0] == finding.column)
            if named := [cells for key in keys for cells in _parents(finding, key) if _is_forgotten(run, key, cells)]:
                run.gate.findings[number] = Mentions({finding.table: named}, ()).out_of_finding(finding)
    return draft


def _parents(finding: Finding, key: ForeignKey) -> list[Row]:
    """The cells by which its examples and its title name one."""
    named = [[(row.key | row.values).get(column) for column in key.columns] for row in finding.examples]
    cells = " with ".join(f"{re.escape(column)} {SHOWN_VALUE}" for column in key.columns)
    if title := re.match(f"{cells} is not in ", finding.message):
        with suppress(ValueError):  # Control characters are not escaped as JSON does it.
            named.append([json.loads(value) for value in title.groups()])
    return [dict(zip(key.columns, values, strict=True)) for values in named]


def _is_forgotten(run: Run, key: ForeignKey, cells: Row) -> bool:
    # Imported late, so that a run with nothing new does not pay for pyarrow.
    from pipeline.rows.forgotten import key_digest, key_origin

    parent, values = run.dataset.tables[key.parent], {held: str(cells[name]) for name, held in key.pairs.items()}
    return values.keys() == set(parent.key) and any(
        key_digest(keys.salt, [values[name] for name in parent.key]) in spellings
        for keys in run.before.forgotten_in(key.parent, key_origin(parent))
        for spellings in keys.digests
    )
