"""The failures that callers treat differently. Their messages are written for the user."""

from datetime import datetime


class Failure(Exception):
    """Something could not be finished (exit code 1)."""

    def __init__(self, message: str, advice: str = "") -> None:
        super().__init__(message, advice)
        self.message = message
        self.advice = advice

    def __str__(self) -> str:
        return self.message


class Invalid(Failure):
    """The command or a definition is wrong (exit code 2)."""


class Refused(Failure):
    """A change may not be published (exit code 3)."""


class Busy(Failure):
    """Another run holds the dataset's lock (exit code 5)."""


class Throttled(Failure):
    """A service asks for a longer wait than one run should spend."""

    def __init__(self, message: str, until: datetime) -> None:
        super().__init__(message)
        self.until = until
