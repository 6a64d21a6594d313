"""What all settings share: refusal of unknown names, durations, and errors with file and line."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError
from ruamel.yaml import YAML, MappingNode, SequenceNode
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from pipeline.errors import Invalid
from pipeline.wording import suggestion

Location = Sequence[str | int]
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_DURATION = r"^(\d+(?:\.\d+)?) ?(s|seconds?|m|min|minutes?|h|hours?|d|days?|w|weeks?)$"
_OF_MAPPING = "this should be a mapping, with lines such as `name: value`"
# In place of Pydantic's words, which are about Python's types.
_PLAIN_WORDS = {
    "dict_type": _OF_MAPPING,
    "model_type": _OF_MAPPING,
    "tuple_type": "this should be a list, such as [a, b]",
    "string_type": "this should be one text. Put it in quotes if it looks like something else",
}


def parse_duration(value: object) -> timedelta:
    if isinstance(value, timedelta):
        return value
    if not (match := re.match(_DURATION, str(value))):
        raise ValueError("write a length of time with its unit, such as 30s, 10m, 6h, 2d or 1w")
    return timedelta(**{_UNITS[match[2][0]]: float(match[1])})


Duration = Annotated[
    timedelta,
    BeforeValidator(parse_duration),
    PlainSerializer(lambda span: f"{span.total_seconds():f}s"),
    WithJsonSchema({"type": "string", "pattern": _DURATION}),
]


def shorthand(field: str, either: Any) -> BeforeValidator:
    """Lets a bare text stand for a mapping that sets only `field`. `either` is the type of both, for editors."""
    return BeforeValidator(lambda value: {field: value} if isinstance(value, str) else value, either)


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_names(cls, data: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for name in data if isinstance(data, dict) else ():
            if name not in known:
                context = {"name": name, "hint": suggestion(str(name), known)}
                raise PydanticCustomError("unknown_setting", "there is no such setting. {hint}", context)
        return data


S = TypeVar("S", bound=Settings)


@lru_cache(32)
def _load_yaml(text: str) -> Any:
    """Cached, because `watch` reads the definitions at every poll."""
    return YAML(typ="safe", pure=True).load(text)


@dataclass(frozen=True)
class Document:
    """A YAML file that can say where a setting stands."""

    name: str
    text: str

    def parse(self, model: type[S]) -> S:
        try:
            return model.model_validate(_load_yaml(self.text) or {})
        except MarkedYAMLError as error:
            line = error.problem_mark.line + 1
            problem = str(error.problem).split(" with value")[0]  # The value could be a secret.
            raise Invalid(f"{self.name}, line {line}: this is not valid YAML: {problem}") from None
        except YAMLError as error:
            raise Invalid(f"{self.name}: this is not valid YAML: {error}") from None
        except ValidationError as error:
            raise Invalid("\n".join(dict.fromkeys(map(self._explain, error.errors())))) from None

    def invalid(self, location: Location, problem: str) -> Invalid:
        node, line, path = YAML(typ="safe", pure=True).compose(self.text), 0, []
        for step in location:
            if isinstance(node, MappingNode):
                for name, value in node.value:
                    if name.value == str(step):
                        node, line = value, name.start_mark.line
                        path.append(str(step))
                        break
            elif isinstance(node, SequenceNode) and isinstance(step, int):
                node = node.value[step]
                line = node.start_mark.line
        setting = f"{'.'.join(path)}: " if path else ""
        return Invalid(f"{self.name}, line {line + 1}: {setting}{problem}")

    def _explain(self, error: ErrorDetails) -> str:
        location, problem = error["loc"], _PLAIN_WORDS.get(error["type"], error["msg"].removeprefix("Value error, "))
        if error["type"] == "unknown_setting":
            location = (*location, error["ctx"]["name"])
        elif error["type"] == "missing":
            problem = f"the setting {location[-1]} is missing"
        return self.invalid(location, problem.replace("Input should be", "this should be")).message


def read_text(root: Path, path: Path) -> str:
    name = path.relative_to(root)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise Invalid(f"{name} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise Invalid(f"{name} cannot be read: {error.strerror}.") from None
