"""What reviewers do to one find never changes another."""

from random import Random

import pytest

from foveate.exports.finds import reviewed
from foveate.exports.grouping import regrouped
from foveate.exports.maps import describe
from foveate.geo.fleet import merge_finds
from foveate.store.verdicts import remarks_of
from tests.geo.world import geo, track


def finds_of(events, lines):
    remarks = remarks_of(lines)
    return {each.find.members: each for each in reviewed(regrouped(merge_finds(events), remarks.groups), remarks)}


def said(finds):
    return {members: (each.verdict, each.note, each.find.key) for members, each in finds.items()}


def confirmed_tracks(lines):
    """Those that a confirmation covers which nobody has taken back, and no later change to that track has replaced."""
    undone = {line.get("undo") for line in lines}
    standing = [line for line in lines if line["id"] not in undone]
    replaced = {(old, key) for line in standing for old in line.get("replaces", ()) for key in line["keys"]}
    confirming = (line for line in standing if line.get("verdict") == "confirmed")
    return {key for line in confirming for key in line["keys"] if (line["id"], key) not in replaced}


def assert_only_confirmed_tracks_are_exported_as_such(finds, lines):
    """Such a row must have the picture and the place of a track that a reviewer confirmed."""
    confirmed = confirmed_tracks(lines)
    for each in finds.values():
        row, tracks = describe(each), dict(zip(each.find.members, each.find.events, strict=True))
        own = [event for key, event in tracks.items() if key in confirmed]
        assert (row["verdict"] == "confirmed") == bool(own)
        assert not own or (row["frame"] in [e["frame"] for e in own] and row["lon"] in [e["geo"]["lon"] for e in own])
        assert own or not each.found or each.find.best["event"] != "sighting"


@pytest.mark.parametrize("seed", range(30))
def test_no_order_of_verdicts_splits_undos_and_new_tracks_changes_another_find(seed):
    """Four drones fly over a row of objects that stand closer together than their positions are sure.

    With an odd seed, a reviewer's page is often some steps behind.
    """
    random = Random(seed)
    events, lines, undoable, pages, after = [], [], {"a": [], "b": []}, [], {}
    for step in range(40):
        before, reviewer = after, random.choice("ab")
        pages.append(before)
        kind = random.choice(["track", "track", "verdict", "split", "undo", "note"]) if step > 8 else "track"
        if kind == "track":
            place, weak = geo(random.uniform(0, 20), 0), {"event": "sighting"} if random.random() < 0.3 else {}
            events += track(random.choice("wxyz"), step, place, 100 * step, 100 * step + 3, **weak)
            after = finds_of(events, lines)
            home = {key: members for members in after for key in members}
            judged = [tuple(each.verdicts) for each in before.values() if each.verdicts]
            assert all(len({home[key] for key in keys}) == 1 for keys in judged)
            assert len({home[keys[0]] for keys in judged}) == len(judged)
            assert next(each for each in after.values() if any(e["id"] == step for e in each.find.events)).open
            assert_only_confirmed_tracks_are_exported_as_such(after, lines)
            continue
        page = random.choice(pages[-4:]) if seed % 2 else before
        keys = random.choice(list(page))
        ids = [each.id for given in page[keys].verdicts.values() for each in given]
        line = {"id": str(step), "reviewer": reviewer, "keys": list(keys)}
        if kind == "verdict":
            line |= {"verdict": random.choice(["confirmed", "dismissed"]), "replaces": ids}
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
        if kind == "split" and page is before:
            assert after.keys() - before.keys() == {(apart,), tuple(line["split"])} and after[apart,].open
        elif kind != "undo" and page is before:
            assert after.keys() == before.keys()
        assert_only_confirmed_tracks_are_exported_as_such(after, lines)


def test_undo_joins_a_split_again_unless_its_track_has_been_judged_and_a_stale_page_never_does():
    events, both = track("a", 1, geo(0, 0)) + track("b", 1, geo(3, 0)), ["a/1", "b/1"]
    split, undo = {"id": "1", "keys": ["b/1"], "split": ["a/1"]}, {"id": "3", "keys": both, "undo": "1"}
    verdict = {"id": "2", "reviewer": "other", "verdict": "confirmed"}
    assert len(finds_of(events, [split, undo, split])) == 1
    assert len(finds_of(events, [split, verdict | {"keys": ["b/1"]}, undo])) == 2
    assert len(finds_of(events, [split, verdict | {"keys": both}])) == 2
