"""Backfills: loading from a file in place of a source, or a range of dates. They move no cursor."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from pipeline.definition.dataset import Dataset
from pipeline.errors import Invalid
from pipeline.sources.paths import is_pattern, is_url, public
from pipeline.wording import suggestion


def _located(file: str) -> Path | str:
    if is_url(file):
        if is_pattern(Path(), file):
            raise Invalid(f"A backfill takes one file, and {public(file)} names a folder's.")
        return file
    if not (path := Path(file).expanduser().resolve()).is_file():
        raise Invalid(f"There is no file {path}.")
    return path


@dataclass(frozen=True)
class Backfill:
    # By source, a path or a URL.
    files: dict[str, Path | str] = field(default_factory=dict)
    since: date | None = None
    # The first day that is not wanted.
    until: date | None = None

    @classmethod
    def of(cls, files: Mapping[str, Path | str], since: date | None, until: date | None) -> "Backfill | None":
        paths = {name: _located(str(file)) for name, file in files.items()}
        if (since or until) and (files or not since or (until and until <= since)):
            raise Invalid("A backfill takes either files, or since with an optional later until.")
        return cls(paths, since, until) if files or since else None

    @property
    def span(self) -> str:
        return f"{self.since}/{self.until}"

    def __str__(self) -> str:
        days = f"the days from {self.since}" + (f" until {self.until}" if self.until else "")
        return ", ".join(public(str(file)) for file in self.files.values()) or days

    def sources(self, dataset: Dataset) -> list[str]:
        """Those that it concerns."""
        settings = dataset.settings.sources
        for name in self.files:
            if name not in settings:
                raise Invalid(f"{dataset.name} has no source {name}. {suggestion(name, settings)}")
        dated = [name for name, source in settings.items() if source.takes_dates]
        if not self.files and not dated:
            raise Invalid(
                f"No source of {dataset.name} can be asked for a range of dates.",
                "Use --full to read everything again.",
            )
        return list(self.files) or dated
