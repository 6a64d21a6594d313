"""The types of source. A new one is a subclass of `Source`, and a line here."""

from pkgutil import resolve_name
from typing import Annotated, Any, Union

from pydantic import Field, GetCoreSchemaHandler, GetPydanticSchema

from pipeline.sources.source import Source

# By name, since the types import the definitions, which import this.
TYPES = [
    "pipeline.sources.sql:SqlSource",
    "pipeline.sources.files:FileSource",
    "pipeline.sources.http:HttpSource",
    "pipeline.sources.python:PythonSource",
]


def source_types() -> tuple[type[Source], ...]:
    return tuple(map(resolve_name, TYPES))


def _by_type(_: Any, handler: GetCoreSchemaHandler) -> Any:
    return handler.generate_schema(Annotated[Union[source_types()], Field(discriminator="type")])  # noqa: UP007


AnySource = Annotated[Source, GetPydanticSchema(_by_type)]
