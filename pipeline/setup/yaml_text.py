"""Writes YAML, and edits it where the parser says that things stand, so that all else stays as it was typed."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

_MERGE = "<<"
_UP_TO_COMMA = re.compile(r"(?:\s|#.*)*,")
_NEXT_ITEM = re.compile(r"\s*, *")
_PLAIN_WORD = re.compile(r"[^\W\d][\w./]*")
_REST_OF_LINE = re.compile(r"[^\r\n]*")


def flow(value: Any) -> str:
    """On one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(name)}: {flow(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(flow, value))}]"
    is_word = isinstance(value, str) and _PLAIN_WORD.fullmatch(value)
    if is_word and value.lower() not in ("true", "false", "null", "yes", "no", "on", "off", "y", "n"):
        return str(value)
    return json.dumps(value, ensure_ascii=not str(value).isprintable())


def _block(name: str, value: Any) -> list[str]:
    """A table and its columns get a line for each entry."""
    if isinstance(value, dict) and ("columns" in value or (name == "columns" and "type" not in value)):
        return [f"{flow(name)}:", *(f"  {line}" for entry in value.items() for line in _block(*entry))]
    return [f"{flow(name)}: {flow(value)}"]


def content(text: str) -> Any:
    """What the text says. Nothing in it is shared, so a change to one place leaves its aliases alone."""
    return _unshared(YAML(typ="safe", pure=True).load(text))


def _unshared(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _unshared(item) for name, item in value.items()}
    return list(map(_unshared, value)) if isinstance(value, list) else value


def rewritten(text: str, wanted: Any) -> str | None:
    """The text, changed no more than it must be to say what is wanted. None if it cannot be."""
    editor = _Editor(text)
    parsed = YAML(typ="safe", pure=True).parse(text)
    first = next(event for event in parsed if isinstance(event, events.NodeEvent))
    editor.change(_tree(first, parsed, text), content(text), wanted)
    pieces, position = [], 0
    for start, end, replacement in sorted(editor.splices, key=lambda splice: splice[:2]):
        pieces += [text[position:start], replacement]
        position = end
    result = "".join(pieces) + text[position:]
    with suppress(YAMLError):
        return result if content(result) == wanted else None
    return None


@dataclass
class _Node:
    """Unlike the library's own nodes, an alias has a place of its own."""

    event: Any
    start: int
    end: int
    # Of a mapping, names and values in turn.
    children: list["_Node"] = field(default_factory=list)

    @property
    def is_alias(self) -> bool:
        return isinstance(self.event, events.AliasEvent)


def _tree(event: Any, following: Iterator[Any], text: str) -> _Node:
    node = _Node(event, event.start_mark.index, event.end_mark.index)
    if isinstance(event, events.CollectionStartEvent):
        while not isinstance(inner := next(following), events.CollectionEndEvent):
            node.children.append(_tree(inner, following, text))
        # A block would end only at the next setting, after that one's comments.
        node.end = inner.end_mark.index if event.flow_style else node.children[-1].end
        for name, value in zip(node.children[::2], node.children[1::2], strict=False):
            if value.start == value.end:  # A name without a value.
                value.start = value.end = text.index(":", name.end) + 1
                node.end = node.end if event.flow_style else node.children[-1].end
    else:
        node.end = node.start + len(text[node.start : node.end].rstrip())
    return node


@dataclass
class _Entry:
    """Of a mapping or a list."""

    start: int
    end: int
    stays: bool


class _Editor:
    def __init__(self, text: str) -> None:
        self._text, self._line_end = text, "\r\n" if "\r\n" in text else "\n"
        self.splices: list[tuple[int, int, str]] = []
        # What each anchor that is left will stand for.
        self._anchors: dict[str, Any] = {}

    def change(self, node: _Node, old: Any, new: Any) -> None:
        if node.is_alias:
            if node.event.anchor not in self._anchors or self._anchors[node.event.anchor] != new:
                self.splices.append((node.start, node.end, flow(new)))
            return
        if node.children and isinstance(old, dict) and isinstance(new, dict):
            self._change_mapping(node, old, new)
        elif node.children and isinstance(old, list) and isinstance(new, list):
            self._change_list(node, old, new)
        elif old != new:
            self.splices.append((node.start, node.end, flow(new)))
            return
        if node.event.anchor:
            self._anchors[node.event.anchor] = new

    def _change_mapping(self, node: _Node, old: dict[Any, Any], new: dict[Any, Any]) -> None:
        entries, own, inherited = [], set(), {}
        keys = {str(key): key for key in old}
        for name, value in zip(node.children[::2], node.children[1::2], strict=True):
            key = keys.get(name.event.value, name.event.value)
            if key == _MERGE:
                merged = self._merged(value)
                stays = merged is not None and merged.keys() <= new.keys()
                inherited = merged if merged and stays else {}
            else:
                # An empty setting that gains entries is written anew, so that it can become a block.
                stays = key in new and (bool(old[key]) or not isinstance(new[key], dict) or old[key] == new[key])
                if stays:
                    own.add(key)
                    self.change(value, old[key], new[key])
            entries.append(_Entry(name.start, value.end, stays))
        added = [(key, value) for key, value in new.items() if key not in own and (key, value) not in inherited.items()]
        if node.event.flow_style:
            self._in_flow(entries, [f"{flow(key)}: {flow(value)}" for key, value in added])
        else:
            indent = " " * node.children[0].event.start_mark.column
            self._in_block(entries, [indent + line for entry in added for line in _block(*entry)])

    def _merged(self, node: _Node) -> dict[Any, Any] | None:
        """What a `<<` will bring. None if that is not known."""
        aliases = [node] if node.is_alias else node.children
        if not all(alias.is_alias and alias.event.anchor in self._anchors for alias in aliases):
            return None
        return {key: value for alias in reversed(aliases) for key, value in self._anchors[alias.event.anchor].items()}

    def _change_list(self, node: _Node, old: list[Any], new: list[Any]) -> None:
        """Items may change or go anywhere, but come only at the end."""
        entries = [_Entry(item.start, item.end, stays=False) for item in node.children]
        added: list[str] = []
        alignment = SequenceMatcher(None, list(map(repr, old)), list(map(repr, new)), autojunk=False)
        for _, first, last, first_new, last_new in alignment.get_opcodes():
            for position, item in zip(range(first, last), new[first_new:last_new], strict=False):
                entries[position].stays = True
                self.change(node.children[position], old[position], item)
            added += map(flow, new[first_new + last - first : last_new])
        if node.event.flow_style:
            self._in_flow(entries, added)
        else:
            dash = self._text[self._line_start(entries[0].start) : entries[0].start]
            self._in_block(entries, [dash + item for item in added])

    def _line_start(self, position: int) -> int:
        return self._text.rfind("\n", 0, position) + 1

    def _end_of(self, pattern: re.Pattern[str], position: int) -> int:
        found = pattern.match(self._text, position)
        return found.end() if found else position

    def _in_block(self, entries: list[_Entry], lines: list[str]) -> None:
        for entry in (entry for entry in entries if not entry.stays):
            start = len(self._text[: self._line_start(entry.start) - 1].removesuffix("\r"))
            self.splices.append((start, self._end_of(_REST_OF_LINE, entry.end), ""))
        end = self._end_of(_REST_OF_LINE, entries[-1].end)
        self.splices.append((end, end, "".join(self._line_end + line for line in lines)))

    def _in_flow(self, entries: list[_Entry], items: list[str]) -> None:
        kept: _Entry | None = None
        for number, entry in enumerate(entries):
            if entry.stays:
                kept = entry
            elif kept:
                comma = self._end_of(_UP_TO_COMMA, entries[number - 1].end)
                gap = self._text[comma : entry.start]
                self.splices.append((comma - 1, entry.end, gap if "#" in gap else ""))
            else:
                self.splices.append((entry.start, self._end_of(_NEXT_ITEM, entry.end), ""))
        end = kept.end if kept else entries[0].start
        separator = ", " if kept and items else ""
        self.splices.append((end, end, separator + ", ".join(items)))
