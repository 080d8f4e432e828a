"""Keeps track of which finds a page has, so that it is sent only those that have changed."""

from collections.abc import Mapping
from typing import Any

from foveate.exports.finds import Reviewed, shown
from foveate.geo.fleet import Fields

KEPT_VERSIONS = 1000
"""A page that is further behind than this is sent every find."""


class SentFinds:
    def __init__(self) -> None:
        self.version, self._change = "", 0
        self._finds: dict[str, tuple[int, Reviewed, dict[str, Any]]] = {}
        """Each find as pages show it, with the number of the change that last altered it."""
        self._changes: dict[str, int] = {}
        """The number of each version that a page may have."""

    def update(self, version: str, finds: list[Reviewed], passages: Mapping[str, list[Fields]]) -> None:
        if version == self.version:
            return
        self.version, self._change = version, self._change + 1
        self._changes[version] = self._change
        if len(self._changes) > KEPT_VERSIONS:
            del self._changes[next(iter(self._changes))]
        before, self._finds = self._finds, {}
        for find in finds:
            old = before.get(find.find.key)
            # After a verdict the other finds are the same objects, which spares describing them again.
            same = old and old[1].find is find.find and old[1] == find
            new = old[2] if old and same else shown(find, passages)
            self._finds[find.find.key] = old[0] if old and old[2] == new else self._change, find, new

    def since(self, known: str) -> dict[str, Any]:
        """The `finds` that have changed since that version, and the `order` of all their keys."""
        if known == self.version:
            return {}
        had = self._changes.get(known, -1)
        return {"finds": [find for change, _, find in self._finds.values() if change > had], "order": list(self._finds)}
