"""The secrets in the console's address and cookie. They follow from one file, so that they outlast a restart."""

import hmac
import os
import secrets
import tempfile
from base64 import urlsafe_b64encode
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_SEED_BYTES = 32


class Keys(NamedTuple):
    token: str
    cookie: str
    # The path under which the pages lie.
    home: str
    # Whether the next start will have the same.
    are_kept: bool


def keys_for(root: Path, port: int, *, renew: bool) -> Keys:
    path = root / "staging" / f"console-{os.getuid()}.key"
    seed = (None if renew else _private_seed(path)) or _new_seed(path)

    def key(purpose: str) -> str:
        # Whatever listens on a port that the console has left may be sent its keys, so they hold for no other.
        return urlsafe_b64encode(hmac.digest(seed, f"{purpose} {port}".encode(), "sha256")[:24]).decode()

    return Keys(key("token"), key("cookie"), f"/{key('home')}", are_kept=_private_seed(path) == seed)


def _private_seed(path: Path) -> bytes | None:
    """None if anyone else could have read or planted it."""
    with suppress(OSError), path.open("rb") as file:
        status = os.fstat(file.fileno())
        if status.st_uid == os.getuid() and not status.st_mode & 0o077 and status.st_size == _SEED_BYTES:
            return file.read()
    return None


def _new_seed(path: Path) -> bytes:
    seed = secrets.token_bytes(_SEED_BYTES)
    with suppress(OSError):  # Who may only read the workspace still gets a console.
        path.parent.mkdir(exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            draft.write(seed)
        Path(draft.name).replace(path)
    return seed
