"""A dataset's Python files, run from the text that was fingerprinted rather than from disk."""

import ast
import importlib
import sys
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from pipeline.errors import Invalid
from pipeline.values import digest


@dataclass(frozen=True)
class Code(MetaPathFinder, Loader):
    """The modules form a package of their own, so one imports another with `from . import other`."""

    folder: str
    modules: dict[str, str]

    @property
    def package(self) -> str:
        return f"lockgate_dataset_{digest(self.folder, self.modules)}"

    @cached_property
    def statements(self) -> str:
        """A digest that comments and layout leave as it is."""
        return digest({name: ast.unparse(ast.parse(text)) for name, text in self.modules.items()})

    def function(self, name: str) -> Callable[..., Any]:
        module, _, attribute = name.partition(".")
        if self not in sys.meta_path:
            sys.meta_path.append(self)
        try:
            function: Callable[..., Any] = getattr(importlib.import_module(f"{self.package}.{module}"), attribute)
        except Exception as error:
            problem = str(error).replace(f"{self.package}.", "")
            raise Invalid(f"{self.line_of(error) or self.folder}: {name} cannot be loaded: {problem}") from error
        return function

    def line_of(self, error: BaseException) -> str | None:
        """The last of the dataset's own lines that the error passed through."""
        lines = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        return next((f"{file}, line {line}" for file, line in reversed(lines) if file.startswith(self.folder)), None)

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, module = fullname.partition(".")
        ours = package.startswith("lockgate_dataset_") and package == self.package
        if ours and (not module or module in self.modules):
            return ModuleSpec(fullname, self, is_package=not module)
        return None

    def exec_module(self, module: ModuleType) -> None:
        if name := module.__name__.partition(".")[2]:
            exec(compile(self.modules[name], f"{self.folder}/{name}.py", "exec"), module.__dict__)
