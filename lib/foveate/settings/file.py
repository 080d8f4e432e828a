"""Reads a config file into dicts and lists, with the line number of each key.

YAML's implicit typing is not used: a value stays text until `Settings` converts it to a number or a boolean.
So a camera may be named `no` or `1`, and a password may be `0123`. No message quotes the file, which holds passwords.
"""

import json
import os
import re
from pathlib import Path
from typing import Any, Self

import yaml

from foveate.errors import UsageError

MAX_BYTES = 1_000_000
"""The limit on a file's size, and on its values with every alias and variable expanded."""
MAX_DEPTH = 16

_VARIABLE = re.compile(r"\$(\$?)\{(\w+)\}")
_NULLS = ("", "~", "null", "Null", "NULL")
_CURLY_QUOTES = tuple("“”„‘’‚«")
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} deep"
_QUOTE_IT = "put a value that holds characters such as : # , * & ! { or ${...} in 'single quotes'"
_BACKSLASH = "a backslash in \"double quotes\" starts an escape: put the value in 'single quotes'"


class Key(str):
    """A key, and where it was typed."""

    where: str

    def __new__(cls, text: str, where: str) -> Self:
        key = super().__new__(cls, text)
        key.where = where
        return key


def read_text(path: Path) -> str:
    """The text of a UTF-8 or UTF-16 file of up to `MAX_BYTES`. Raises UsageError."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise UsageError(f"{path}: the file is over the limit of {MAX_BYTES // 10**6} MB")
        return data.decode(json.detect_encoding(data)).replace("\N{NO-BREAK SPACE}", " ")  # Web pages paste these.
    except OSError as error:
        raise UsageError(f"{path}: the file can't be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path}: the file is not Unicode text: save it as UTF-8") from None


def read_config(path: Path, variables: bool = True) -> Any:
    """The file's YAML as dicts with `Key` keys, lists and strings. Raises UsageError, with the line.

    Without `variables`, each `${NAME}` stays as it was typed.
    """
    text = read_text(path)
    if not re.search(r"^ +[^\s#]", text, re.MULTILINE):  # Indented with tabs alone, so their width does not matter.
        text = re.sub(r"^\t+", lambda tabs: "  " * len(tabs[0]), text, flags=re.MULTILINE)
    try:
        return _Builder(path, text, variables).document()
    except yaml.MarkedYAMLError as error:
        problem, number = error.problem or "", error.problem_mark.line if error.problem_mark else 0
        line = "".join(text.splitlines()[number : number + 1])
        if "escape" in problem or "hexdecimal" in problem:
            hint = _BACKSLASH
        elif "nesting" in problem:  # libyaml reads ahead, and may meet its own limit first.
            hint = _TOO_DEEP
        elif line.startswith("```"):
            hint = "the ``` lines of the page that it was copied from are not part of a config: remove them"
        elif re.match(r" *\t", line):
            hint = "it is indented with a tab, and others with spaces: use spaces throughout"
        else:
            began = f" (in what began on line {error.context_mark.line + 1})" if error.context_mark else ""
            hint = f"{problem}{began}: check the indentation and brackets, and {_QUOTE_IT}"
        raise UsageError(f"{path}, line {number + 1}: {hint}") from None
    except yaml.YAMLError:
        raise UsageError(f"{path}: the file holds control characters: save it as plain UTF-8 text") from None


class _Builder:
    """Builds from the parser's events, so that it stops at a limit before the memory is spent."""

    def __init__(self, path: Path, text: str, variables: bool) -> None:
        self._path, self._variables = path, variables
        self._events = yaml.parse(text, yaml.CBaseLoader)
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = 0

    def document(self) -> Any:
        nodes = (event for event in self._events if isinstance(event, yaml.NodeEvent))
        data = self._value(first, 0) if (first := next(nodes, None)) else None
        for event in nodes:
            if self._value(event, 0) is not None:
                raise self._error(event, "a second document starts here: remove the --- before it")
        return data

    def _value(self, event: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise self._error(event, _TOO_DEEP)
        before = self._size
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, f"* starts an alias, and no such anchor is complete: {_QUOTE_IT}")
            value, size = self._anchors[event.anchor]
            self._grow(event, size)
            return value
        if event.tag or (event.anchor and getattr(event, "value", None) == ""):
            raise self._error(event, f"a value can't start with ! or &: {_QUOTE_IT}")
        self._grow(event, len(getattr(event, "value", "")) or 1)
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in iter(self._next_inside, None)]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - before
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for event in iter(self._next_inside, None):
            if not isinstance(event, yaml.ScalarEvent):
                raise self._error(event, f"a key must be a word: {_QUOTE_IT}")
            key = Key(self._text(event), self._where(event))
            if key in mapping:
                first = next(other for other in mapping if other == key)
                raise UsageError(given_twice(key, first))
            self._grow(event, len(key))
            mapping[key] = self._value(next(self._events), depth)
        merged = mapping.pop("<<", [])
        for base in merged if isinstance(merged, list) else [merged]:
            if not isinstance(base, dict):
                raise self._error(event, "<< merges only the alias of a mapping")
            for name, value in base.items():
                mapping.setdefault(name, value)
        return mapping

    def _scalar(self, event: yaml.ScalarEvent) -> str | None:
        if not event.style and event.value in _NULLS:
            return None

        def variable(found: re.Match[str]) -> str:
            if found[1]:
                return found[0][1:]
            if found[2] not in os.environ:
                raise self._error(event, f"the environment variable {found[2]} is not set")
            self._grow(event, len(os.environ[found[2]]))
            return os.environ[found[2]]

        return _VARIABLE.sub(variable, self._text(event)) if self._variables else self._text(event)

    def _text(self, event: yaml.ScalarEvent) -> str:
        if event.style == '"' and not event.value.isprintable():  # "videos\new.mp4"
            raise self._error(event, _BACKSLASH)
        if not event.style and event.value.startswith(_CURLY_QUOTES):
            raise self._error(event, "curly quotes, as a word processor makes them, don't work: type ' or \"")
        return event.value

    def _next_inside(self) -> Any:
        event = next(self._events)
        return None if isinstance(event, yaml.CollectionEndEvent) else event

    def _grow(self, event: Any, size: int) -> None:
        self._size += size
        if self._size > MAX_BYTES:
            raise self._error(
                event, f"with aliases and variables filled in, the config is over {MAX_BYTES // 10**6} MB"
            )

    def _where(self, event: Any) -> str:
        return f"{self._path}, line {event.start_mark.line + 1}"

    def _error(self, event: Any, fault: str) -> UsageError:
        return UsageError(f"{self._where(event)}: {fault}")


def given_twice(key: str, first: str) -> str:
    line = f" (first on {first.where.rpartition(', ')[2]})" if isinstance(first, Key) else ""
    return f"{place_of(key)}{shown(key)} is given twice{line}: remove or rename one"


def place_of(key: object) -> str:
    """The prefix "FILE, line N: " for a message about a key. It is empty for a key that is not from a file."""
    return f"{key.where}: " if isinstance(key, Key) else ""


def shown(key: object) -> str:
    """A key quoted for a message. It is cut at : = or @, as a typo can turn a URL or a password into a key."""
    return repr(re.sub(r"(?s)([:=@]).+", r"\1...", str(key))[:60])
