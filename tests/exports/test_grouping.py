"""What reviewers do to one find never changes another."""

from random import Random

import pytest

from foveate.exports.finds import reviewed
from foveate.exports.grouping import regrouped
from foveate.geo.fleet import merge_finds
from foveate.store.verdicts import remarks_of
from tests.geo.world import geo, track


def finds_of(events, lines):
    remarks = remarks_of(lines)
    return {each.find.members: each for each in reviewed(regrouped(merge_finds(events), remarks.groups), remarks)}


def said(finds):
    return {members: (each.verdict, each.note, each.find.key) for members, each in finds.items()}


@pytest.mark.parametrize("seed", range(15))
def test_no_order_of_verdicts_splits_undos_and_new_tracks_changes_another_find(seed):
    """Four drones fly over a row of objects that stand closer together than their positions are sure."""
    random = Random(seed)
    events, lines, undoable, seen_confirmed = [], [], {"a": [], "b": []}, set()
    for step in range(40):
        before, reviewer = finds_of(events, lines), random.choice("ab")
        kind = random.choice(["track", "track", "verdict", "split", "undo", "note"]) if step > 8 else "track"
        if kind == "track":
            events += track(random.choice("wxyz"), step, geo(random.uniform(0, 20), 0), 100 * step, 100 * step + 3)
            judged = {key: members for members, each in before.items() for key in each.verdicts}
            assert all(
                len({judged[key] for key in members if key in judged}) <= 1 for members in finds_of(events, lines)
            )
            continue
        keys = random.choice(list(before))
        ids = [each.id for given in before[keys].verdicts.values() for each in given]
        line = {"id": str(step), "reviewer": reviewer, "keys": list(keys)}
        if kind == "verdict":
            line |= {"verdict": random.choice(["confirmed", "dismissed"]), "replaces": ids}
            seen_confirmed.update(keys * (line["verdict"] == "confirmed"))
        elif kind == "note":
            line["note"] = str(step)
        elif kind == "split" and len(keys) > 1:
            apart = random.choice(keys)
            line |= {"keys": [apart], "split": [key for key in keys if key != apart], "replaces": ids}
        elif kind == "undo" and undoable[reviewer]:
            line["undo"], keys = undoable[reviewer].pop()
            line["keys"] = list(keys)
        else:
            continue
        undoable[reviewer] += [(line["id"], keys)] * (kind in ("verdict", "split"))
        after = finds_of(events, lines := [*lines, line])
        others = {members: own for members, own in said(before).items() if not set(members) & set(keys)}
        assert others.items() <= said(after).items()
        if kind == "split":
            assert after.keys() - before.keys() == {(apart,), tuple(line["split"])} and after[apart,].open
        elif kind != "undo":
            assert after.keys() == before.keys()
        for each in after.values():
            best = f"{each.find.best['camera']}/{each.find.best['id']}"
            assert each.verdict != "confirmed" or best in seen_confirmed


def test_undo_joins_a_split_again_unless_its_track_has_been_judged_and_a_stale_page_never_does():
    events, both = track("a", 1, geo(0, 0)) + track("b", 1, geo(3, 0)), ["a/1", "b/1"]
    split, undo = {"id": "1", "keys": ["b/1"], "split": ["a/1"]}, {"id": "3", "keys": both, "undo": "1"}
    verdict = {"id": "2", "reviewer": "other", "verdict": "confirmed"}
    assert len(finds_of(events, [split, undo, split])) == 1
    assert len(finds_of(events, [split, verdict | {"keys": ["b/1"]}, undo])) == 2
    assert len(finds_of(events, [split, verdict | {"keys": both}])) == 2
