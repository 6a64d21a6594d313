"""What a dataset's own code says, without the values that it may have put into it."""

import ast
import re
import traceback
from collections.abc import Iterator
from functools import lru_cache

from pipeline.definition.code import Code
from pipeline.errors import Failure
from pipeline.quoting import quoted
from pipeline.secrets import MASK


def _literal_parts(parent: ast.AST) -> Iterator[str]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


@lru_cache(16)
def _literals(modules: tuple[str, ...]) -> tuple[frozenset[str], re.Pattern[str]]:
    """The code's strings, and a pattern for those that are wording rather than a value that it compares with."""
    strings, wording = set[str](), set[str]()
    for node in (node for text in modules for node in ast.walk(ast.parse(text))):
        for text in _literal_parts(node):
            strings.add(text)
            if len(text.split()) > 2 or (" " in text and len(text) > 2 and isinstance(node, ast.JoinedStr | ast.BinOp)):
                wording.add(text)
    longest_first = sorted(wording, key=lambda text: (-len(text), text))
    return frozenset(strings), re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")


def as_authored(text: str, code: Code) -> str:
    """The parts of a message that stand in the code as they are, with a mask for each of the others."""
    strings, wording = _literals(tuple(code.modules.values()))
    if text in strings:
        return text
    # The split gives the code's own wording at the odd places, and what stands between at the even ones.
    return "".join(part if n % 2 or not part else MASK for n, part in enumerate(wording.split(text)))


def quoted_message(text: str, code: Code) -> str:
    return quoted(text, as_authored(text, code))


def quoted_failure(failure: Failure, code: Code) -> Failure:
    """Masks the values in a failure that the dataset's code has raised. Lockgate's own are safe as they are."""
    *_, (frame, _) = traceback.walk_tb(failure.__traceback__)
    if not frame.f_code.co_filename.startswith(code.folder) or not code.modules:
        return failure
    return Failure(quoted_message(failure.message, code), quoted_message(failure.advice, code))


def quoted_crash(error: Exception, code: Code) -> str:
    """A name that was not found is safe if the code itself spells it."""
    name = getattr(error, "name", None) if isinstance(error, NameError | AttributeError) else None
    if isinstance(error, KeyError) and error.args:
        is_own = str(error.args[0]) in _literals(tuple(code.modules.values()))[0]
    else:
        is_own = bool(name) and any(re.search(rf"\b{re.escape(str(name))}\b", text) for text in code.modules.values())
    return f"{type(error).__name__}: {error if is_own else quoted(error)}"
