"""Keeps finds as reviewers saw them. Tracks are merged by their places first, and reviewers' changes overrule that.

Once a find is judged, noted or split, its tracks stay together, and apart from those of every other such find. It may
still gain a track that nobody has seen. So no change to one find can alter another.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from foveate.geo.fleet import Fields, Find, find_of


def held_together(lines: Sequence[Fields]) -> dict[str, int]:
    """For each track that these lines of verdicts.jsonl mention, the number of the group that it stays in."""
    groups: dict[str, int] = {}
    undone: set[tuple[str, str]] = set()
    standing: dict[tuple[str, str], tuple[int, Fields]] = {}
    for number, line in enumerate(lines):
        reviewer = line.get("reviewer", "")
        if (own := (reviewer, line.get("id") or str(number))) in standing or own in undone:
            continue  # A page sends a change again if the answer was lost.
        if "undo" in line:
            undone.add(taken := (reviewer, line["undo"]))
            if taken in standing and "split" in (split := standing.pop(taken))[1]:
                _rejoin(groups, *split, standing.values())
            continue
        standing[own] = number, line
        # A page that has not seen a split yet names the tracks of both sides, which must not join them again.
        keys = [*line.get("split", ()), *line["keys"]]
        group = next((groups[key] for key in keys if key in groups), 2 * number)
        groups.update({key: group for key in keys if key not in groups})
        if "split" in line:
            groups.update(dict.fromkeys(line["keys"], 2 * number + 1))
    return groups


def regrouped(finds: Sequence[Find], groups: dict[str, int]) -> list[Find]:
    """The finds with these groups in force. Any other track goes with the first of its find that is in a group."""
    free, held = [], defaultdict(list)
    for find in finds:
        if (usual := next((groups[key] for key in find.members if key in groups), None)) is None:
            free.append(find)
        else:
            for key, event in zip(find.members, find.events, strict=True):
                held[groups.get(key, usual)].append((key, event, find))
    # In the order of their first events, so that a note does not move a find among others of its score.
    return sorted(
        [*free, *map(_find, held.values())], key=lambda find: (find.events[0].get("run", 0), find.events[0]["order"])
    )


def _find(tracks: list[tuple[str, Fields, Find]]) -> Find:
    if tuple(key for key, *_ in tracks) == (merged := tracks[0][2]).members:
        return merged
    tracks.sort(key=lambda track: track[1]["order"])
    return find_of([key for key, *_ in tracks], [event for _, event, _ in tracks])


def _rejoin(groups: dict[str, int], number: int, split: Fields, standing: Iterable[tuple[int, Fields]]) -> None:
    """Takes back a split, unless the track that it set apart has been judged since."""
    apart = groups[split["keys"][0]]
    if not any(at > number and line.get("verdict") and groups[line["keys"][0]] == apart for at, line in standing):
        rest = groups[split["split"][0]]
        groups.update({key: rest for key, group in groups.items() if group == apart})
