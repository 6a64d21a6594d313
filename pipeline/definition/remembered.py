"""Keeps what the SQL parser has found in a file, so that only the first command after an edit has to load it."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any


def remembered(file: Path, key: str, find: Callable[[], object]) -> Any:
    """What `find` gives, in the types of JSON. `key` must change with all that it depends on."""
    with suppress(OSError, ValueError, KeyError):
        return json.loads(file.read_bytes())[key]
    text = json.dumps({key: find()})
    with suppress(OSError):
        file.write_text(text)
    return json.loads(text)[key]
