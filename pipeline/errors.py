"""The failures that callers treat differently. Their messages are written for the user."""

from datetime import datetime

from pipeline import exit_codes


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
