"""A workspace: the folder with `lockgate.yml`, its settings and its environment."""

import os
import re
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

from dotenv import dotenv_values
from pydantic import Field, ValidationInfo, field_validator

from pipeline import secrets
from pipeline.definition.settings import Document, Duration, Settings, read_text
from pipeline.errors import Invalid

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


class WorkspaceSettings(Settings):
    datasets: tuple[str, ...] = ()
    """The datasets that run when a command names none."""
    database: str = "sqlite"
    """`sqlite`, or a `postgresql://` URL. LOCKGATE_DATABASE overrides it."""
    readers: str | None = None
    """A Postgres role that is granted read access to production."""
    masked_readers: str | None = None
    """A Postgres role that may read all but sensitive values, in the schema NAME_masked."""
    notify: tuple[str, ...] = ()
    """Apprise URLs that hear of held, blocked, failed and missing runs, and of recovery."""
    stalled_after: Annotated[Duration, Field(ge=timedelta(seconds=1), le=timedelta(days=365))] = timedelta(minutes=30)
    """A run that makes no progress for so long ends as an error."""
    workers: Annotated[int, Field(ge=0)] | Annotated[str, Field(pattern=r"^auto$|://|\$\{")] = "auto"
    """How many processes clean a large pull, or the address of a Dask scheduler."""
    chunk_rows: int = Field(default=50_000, ge=1)
    """How many records are read and cleaned at a time."""

    @field_validator("masked_readers")
    @classmethod
    def _is_another_role(cls, role: str | None, read: ValidationInfo) -> str | None:
        if role and role == read.data.get("readers"):
            raise ValueError(f"{role} is also under readers, who see every value. Name it in only one of the two")
        return role


@dataclass(frozen=True)
class Workspace:
    root: Path
    settings: WorkspaceSettings
    environment: dict[str, str] = field(repr=False)
    # Of a dry run.
    scratch: Path | None = None

    @classmethod
    def open(cls, folder: Path | str) -> "Workspace":
        root = Path(folder).resolve()
        if not (root / "lockgate.yml").is_file():
            raise Invalid(
                f"{root} is not a workspace: it has no lockgate.yml.",
                "Name the workspace with `lockgate -C DIR`, or make one with `lockgate init DIR`.",
            )
        settings = Document("lockgate.yml", read_text(root, root / "lockgate.yml")).parse(WorkspaceSettings)
        saved = dotenv_values(root / ".env", encoding="utf-8-sig", interpolate=False)
        return cls(root, settings, {name: value for name, value in saved.items() if value} | dict(os.environ))

    def expand(self, text: str, *, masked: bool = False) -> str:
        """Fill in `${NAME}` and `${NAME:-default}`, and note any secret so that it is masked.

        With `masked` the result has no secret, and does not depend on which others have been noted.
        """

        def lookup(match: re.Match[str]) -> str:
            name, default = match.groups()
            if value := self.environment.get(name):
                if secrets.SECRET_NAME.search(name):
                    secrets.remember(value)
                    return secrets.MASK if masked else value
                return value
            if default is None:
                raise Invalid(f"The variable {name} is not set.", "Set it in the environment or in .env.")
            return default

        expanded = _VARIABLE.sub(lookup, text)
        secrets.remember_within(expanded)
        return secrets.mask_urls(expanded) if masked else expanded

    def expand_all(self, document: Any) -> Any:
        """A copy in which each text is expanded."""
        if isinstance(document, dict):
            return {name: self.expand_all(value) for name, value in document.items()}
        if isinstance(document, list):
            return list(map(self.expand_all, document))
        return self.expand(document) if isinstance(document, str) else document

    @property
    def home(self) -> Path:
        """The folder in which a run writes staging/ and logs/."""
        return self.scratch or self.root

    @property
    def staging(self) -> Path:
        return self.home / "staging"

    @property
    def database(self) -> str:
        overridden = self.environment.get("LOCKGATE_DATABASE")
        return self.expand("${LOCKGATE_DATABASE}" if overridden else self.settings.database)

    @property
    def defined_datasets(self) -> list[str]:
        return sorted(path.parent.name for path in self.root.glob("datasets/*/dataset.yml"))
