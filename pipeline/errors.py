"""The failures that callers treat differently. Their messages are written for the user."""

from collections.abc import Collection, Iterator
from datetime import datetime

from pipeline import exit_codes
from pipeline.wording import suggestion


class Advice(str):
    """What to do after a run. `doctor` and `add` put it otherwise: they have no next run, and `add` no dataset.yml."""

    in_doctor: str
    in_add: str

    @classmethod
    def _worded(cls, in_run: str, in_doctor: str, in_add: str) -> "Advice":
        advice = cls(in_run)
        advice.in_doctor, advice.in_add = in_doctor, in_add
        return advice

    @classmethod
    def retrying(cls, text: str = "") -> "Advice":
        return cls._worded(f"{text} The next run tries again.".lstrip(), text, text)

    @classmethod
    def to_set(cls, setting: str, text: str) -> "Advice":
        """`text` has {} in place of the source's setting."""
        in_run = text.replace("{}", f"{setting} for the source")
        return cls._worded(in_run, in_run, text.replace("{}", f"{setting} with `--set {setting}=…`"))

    def then(self, more: "Advice") -> "Advice":
        pairs = (self, more), (self.in_doctor, more.in_doctor), (self.in_add, more.in_add)
        return self._worded(*(" ".join(pair).strip() for pair in pairs))


class Failure(Exception):
    """Something could not be finished."""

    exit_code = exit_codes.ERROR

    def __init__(self, message: str, advice: str = "") -> None:
        super().__init__(message, advice)
        self.message = message
        self.advice = advice

    def __str__(self) -> str:
        return self.message


class Invalid(Failure):
    """The command or a definition is wrong."""

    exit_code = exit_codes.INVALID


class Refused(Failure):
    """A change may not be published."""

    exit_code = exit_codes.BLOCKED


class Busy(Failure):
    """Another run holds the dataset's lock."""

    exit_code = exit_codes.BUSY


class Throttled(Failure):
    """A service asks for a longer wait than one run should spend."""

    def __init__(self, message: str, until: datetime) -> None:
        super().__init__(message)
        self.until = until


def with_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def require_known(kind: str, name: str | None, known: Collection[str]) -> None:
    """None passes, as the name was not given."""
    if name is not None and name not in known:
        raise Invalid(f"There is no {kind} {name}. {suggestion(name, known)}")
