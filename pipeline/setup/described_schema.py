"""Describes each setting in a JSON Schema by the docstring under it.

Pydantic can do that too, but then reads the source of every class at the start of every command.
"""

import ast
import inspect
import sys
from functools import cache
from itertools import pairwise
from types import ModuleType

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import ModelSchema

from pipeline.definition.settings import Settings


@cache
def _classes(module: ModuleType) -> dict[str, ast.ClassDef]:
    return {node.name: node for node in ast.parse(inspect.getsource(module)).body if isinstance(node, ast.ClassDef)}


class DescribedSchema(GenerateJsonSchema):
    def model_schema(self, schema: ModelSchema) -> JsonSchemaValue:
        described, model = super().model_schema(schema), schema["cls"]
        for base in (base for base in reversed(model.__mro__) if issubclass(base, Settings)):
            for pair in pairwise(_classes(sys.modules[base.__module__])[base.__name__].body):
                match pair:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))) if name in model.model_fields:
                        shown = model.model_fields[name].alias or name
                        described["properties"][shown]["description"] = inspect.cleandoc(text)
        return described
