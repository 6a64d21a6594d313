"""A new row may refer to a forgotten record. Its finding must not bring that key back into the logs."""

import json
import re
from contextlib import suppress

from pipeline.run.erasure.mentions import Mentions
from pipeline.run.plan import Draft, Run
from pipeline.wording import SHOWN_VALUE


def hide_forgotten_parents(run: Run, draft: Draft) -> Draft:
    for number, finding in enumerate(run.gate.findings if run.before.forgotten else ()):
        if finding.check == "reference" and finding.table and (column := finding.column):
            title = re.match(rf"{re.escape(column)} {SHOWN_VALUE} is not in ", finding.message)
            values = [(row.key | row.values).get(column) for row in finding.examples]
            with suppress(ValueError):  # Control characters are not escaped as JSON does it.
                values += [json.loads(title[1])] if title else []
            parent = run.dataset.tables[finding.table].references[column].table
            if named := [{column: value} for value in values if _is_forgotten(run, parent, value)]:
                run.gate.findings[number] = Mentions({finding.table: named}, ()).out_of_finding(finding)
    return draft


def _is_forgotten(run: Run, table: str, key: object) -> bool:
    # Imported late, so that a run with nothing new does not pay for pyarrow.
    from pipeline.rows.forgotten import key_digest, key_origin

    return any(
        key_digest(keys.salt, [str(key)]) in spellings
        for keys in run.before.forgotten_in(table, key_origin(run.dataset.tables[table]))
        for spellings in keys.digests
    )
