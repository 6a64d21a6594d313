"""Says how a macro is written, where Python would speak of its arguments and Jinja of what is undefined."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import get_args

from pipeline.values import ColumnType
from pipeline.wording import suggestion

_EXAMPLES = {
    **dict.fromkeys(("today", "now"), ""),
    **dict.fromkeys(("date", "year", "month", "day", "hour", "weekday", "year_month"), "'o.placed_at'"),
    **dict.fromkeys(("seconds_between", "years_between"), "'o.placed_at', 'o.sent_at'"),
    **dict.fromkeys(("value", "chosen"), "'town'"),
    "matches": "town='o.town'",
    "round": "'o.total', 2",
    "cast": "'o.total', 'integer'",
    "json_value": "'o.address', 'town', 'text'",
}
# Where among its arguments a macro takes a type.
_PLACE_OF_TYPE = {"cast": 1, "json_value": 2}
_UNDEFINED = re.compile(r"'(\w+)' is undefined")


@dataclass(frozen=True)
class AdvisingMacro:
    name: str
    expand: Callable[..., str]

    def __call__(self, /, *arguments: object, **named: object) -> str:
        from jinja2 import TemplateError

        # This also makes an undefined name fail, which a macro might not look at until some filter is set.
        texts = [str(argument) for argument in (*arguments, *named.values())]
        place, types = _PLACE_OF_TYPE.get(self.name, len(texts)), get_args(ColumnType)
        if place < len(arguments) and texts[place] not in types:
            raise TemplateError(f"there is no type {texts[place]}. {suggestion(texts[place], types)}")
        try:
            return self.expand(*arguments, **named)
        except (TypeError, IndexError):
            raise self._misuse() from None

    def __str__(self) -> str:
        """It was named without being called."""
        raise self._misuse()

    def _misuse(self) -> Exception:
        from jinja2 import TemplateError

        example = _EXAMPLES.get(self.name, "'orders'")  # The others read a table.
        return TemplateError(f"{self.name}() is written like this: {{{{ {self.name}({example}) }}}}")


def advice_on(error: Exception, text: str, macros: Iterable[str]) -> str:
    """For an error in rendering that text."""
    if not (undefined := _UNDEFINED.fullmatch(str(error))):
        return str(error)
    name = undefined[1]
    if re.search(rf"\b{name}\s*\(", text):
        return f"there is no macro {name}. {suggestion(name, sorted(macros))}"
    return f"{name} is not defined. Between {{{{ and }}}}, SQL and names stand in quotes, as in '{name}'."
