"""Changes one entry of a YAML text and leaves the rest as it was typed, comments included.

A round trip through ruamel.yaml would not do: it changes indentation and line ends, and refuses tabs.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

_SAME_LENGTH = str.maketrans("\t\N{NO-BREAK SPACE}", "  ")


@dataclass(slots=True)
class Node:
    """A value, and where it is in the text."""

    event: Any
    start: int
    end: int
    children: list["Node"] = field(default_factory=list)
    """A list's items, or a mapping's keys and values alternately."""

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.event, yaml.MappingStartEvent)

    @property
    def is_list(self) -> bool:
        return isinstance(self.event, yaml.SequenceStartEvent)

    @property
    def is_block(self) -> bool:
        """Whether it is a mapping or list with a line for each entry, and not one in brackets."""
        return (self.is_mapping or self.is_list) and not self.event.flow_style

    def entry(self, matches: Callable[[str], bool]) -> tuple["Node", "Node"] | None:
        """The key and value of a mapping's entry whose key matches."""
        pairs = zip(self.children[::2], self.children[1::2], strict=True) if self.is_mapping else ()
        return next(((key, value) for key, value in pairs if matches(key.event.value)), None)


class Document:
    """The text of a valid config. Every edit invalidates the nodes that were read before it."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._newline = next((ending for ending in ("\r\n", "\r") if ending in text), "\n")

    def root(self) -> Node:
        events = yaml.parse(self.text.translate(_SAME_LENGTH), yaml.BaseLoader)
        return _node(next(event for event in events if isinstance(event, yaml.NodeEvent)), events)

    def append(self, parent: Node, entry: str) -> None:
        """Add `key: value` to a mapping, or `- value` to a block list. In a block, further lines are indented."""
        if parent.is_block:
            at = self._line_end(parent.end)
            first, *rest = entry.split("\n")
            lines = [self._indent(parent) + first, *(self._deeper(parent) + line for line in rest)]
            self._put(at, at, self._newline.join(["", *lines]))
        else:
            at = parent.children[-1].end if parent.children else parent.end - 1
            self._put(at, at, f", {entry}" if parent.children else entry)

    def replace(self, key: Node, value: Node, text: str) -> None:
        """Give a key another value. Comments inside the old one move above the key."""
        colon = self.text.index(":", key.end) + 1
        self._replace(colon, max(value.end, colon), f" {text}")

    def remove(self, parent: Node, first: Node, last: Node) -> None:
        """Remove a mapping's entry, which runs from one node to another. Its comments stay."""
        if not parent.is_block:
            at = next(n for n, child in enumerate(parent.children) if child is first)
            if later := parent.children[at + 2 :]:
                return self._replace(first.start, later[0].start, "")
            return self._replace(parent.children[at - 1].end if at else first.start, parent.end - 1, "")
        start, end = self._line_start(first.start), self._line_end(last.end)
        self._put(start, min(end + len(self._newline), len(self.text)), self._comments(start, end))

    def nest(self, parent: Node, key: Node, value: Node, inner_key: str) -> None:
        """Turn `key: value` into a mapping that has the value under `inner_key`."""
        typed = self.text[value.start : value.end]
        if not parent.is_block:
            self._put(value.start, value.end, f"{{{inner_key}: {typed}}}")
            return
        indent = self._deeper(parent)
        self._replace(self.text.index(":", key.end) + 1, value.end, f"{self._newline}{indent}{inner_key}: {typed}")

    def _indent(self, block: Node) -> str:
        return self._indent_at(block.children[0].start)

    def _deeper(self, block: Node) -> str:
        indent = self._indent(block)
        tabs = "\t" in indent if indent else re.search(r"[\r\n]\t+[^\s#]", self.text)
        return indent + ("\t" if tabs else "  ")

    def _indent_at(self, at: int) -> str:
        line = self.text[self._line_start(at) : self._line_end(at)]
        return line[: len(line) - len(line.lstrip())]

    def _replace(self, start: int, end: int, text: str) -> None:
        comments, line = self._comments(start, end), self._line_start(start)
        self._put(start, end, text)
        self._put(line, line, comments)

    def _comments(self, start: int, end: int) -> str:
        """The comments in a stretch of the text, as lines of their own."""
        blanked = list(self.text[start:end])
        nodes = [self.root()]
        for node in nodes:
            nodes += node.children
            if isinstance(node.event, yaml.ScalarEvent) and start <= node.start < end:
                blanked[node.start - start : node.end - start] = " " * (node.end - node.start)
        indent = self._indent_at(start)
        return "".join(f"{indent}{comment}{self._newline}" for comment in re.findall(r"#[^\r\n]*", "".join(blanked)))

    def _line_start(self, at: int) -> int:
        return max(self.text.rfind(ending, 0, at) for ending in "\r\n") + 1

    def _line_end(self, at: int) -> int:
        return at + len(re.split(r"[\r\n]", self.text[at:], maxsplit=1)[0])

    def _put(self, start: int, end: int, text: str) -> None:
        self.text = self.text[:start] + text + self.text[end:]


def flow(value: Any) -> str:
    """A value on one line. JSON is YAML, and its quotes keep a name such as "no" or "a, b" a name."""
    return json.dumps(value, ensure_ascii=False)


def _node(event: Any, events: Iterator[Any]) -> Node:
    node = Node(event, event.start_mark.index, event.end_mark.index)
    if isinstance(event, yaml.CollectionStartEvent):
        while not isinstance(inner := next(events), yaml.CollectionEndEvent):
            node.children.append(_node(inner, events))
        # A block has no closing bracket: the parser ends it where the next thing begins, past any comments.
        node.end = node.children[-1].end if node.is_block else _node(inner, events).end
    return node
