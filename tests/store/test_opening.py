"""Which folder a run gets, and stores that were killed, copied or put on other disks."""

import os
import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest

from foveate.errors import UsageError
from foveate.pages.review import Review
from foveate.report import Memory, Report
from foveate.store import folder as disk
from foveate.store.results import Results
from tests.made import GATE, at, crossing, event, killed, lines, record, report

SITE = {"live": True, "cameras": {"gate": GATE}}


def keys(folder):
    return sorted(find.find.key for find in Results.of(folder).finds())


def test_a_site_goes_on_in_its_folder_with_its_memory_and_the_pictures_of_its_open_visits(publish):
    publisher = publish(**SITE)
    for memory in Memory(b"old", {"a": b"A", "b": b"B"}), Memory(b"new", {"b": b"B", "c": b"C"}):
        publisher.write(
            Report([record() | at(5)], [event(len(memory.state) + memory.state[0])], memories={"gate": memory})
        )
        publisher._journal.writer.flush()
    first = lines(killed(publisher) / "events.jsonl")[0]
    again = publish(**SITE)
    assert (again.folder, again.earlier.memories) == (publisher.folder, {"gate": memory.until(at(5))})
    again.write(report(events=[event(first["id"], "end", pictures=False)]))
    summary = again.close()
    *_, down, end = lines(again.folder / "events.jsonl")
    assert (down["event"], down["utc"], end["picture"]) == ("down", at(5)["utc"], first["picture"])
    assert summary["finished"] and summary["resumed"] > summary["started"]


def test_two_sites_in_one_out_each_find_their_own_folder(publish):
    sites = [SITE, {"live": True, "cameras": {"gate": {"source": "rtsp://127.0.0.1/other"}}}]
    going = [publish(**site) for site in sites]
    assert going[1].folder.parent == going[0].folder
    for publisher in going:
        publisher.close()
    assert [publish(**site).folder for site in sites[::-1]] == [publisher.folder for publisher in going[::-1]]


def test_a_site_with_no_out_gets_the_same_folder_each_time(publish, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        publisher = publish(**SITE, out=None)
        publisher.close()
        assert publisher.folder.resolve() == tmp_path / "runs/live"


@pytest.mark.parametrize("written", [0, 30, None])
def test_lines_that_a_kill_kept_out_of_a_log_are_added_once(publish, written):
    publisher = publish()
    publisher.write(report([record(0)], [event(1)]))
    publisher._journal.writer.flush()
    sizes = {name: (publisher.folder / name).stat().st_size for name in ("frames.jsonl", "events.jsonl")}
    publisher.write(report([record(1), record(2)], [event(2), event(3)]))
    folder = killed(publisher)
    whole = {name: (folder / name).read_bytes() for name in sizes}
    for name, size in sizes.items() if written is not None else ():
        os.truncate(folder / name, size + written)
    assert keys(folder) == ["gate/1", "gate/2", "gate/3"]
    assert {name: (folder / name).read_bytes() for name in sizes} == whole


def test_deleting_the_folder_of_a_run_of_files_takes_it_out_of_the_history(publish):
    for number in 1, 2:
        publisher = publish()
        publisher.write(report(events=[event(number)]))
        publisher.close()
    out = publisher.folder.parent
    assert keys(out) == [f"{publisher.folder.name}/gate/2", "gate/1"]
    moved = publisher.folder.rename(out.with_name("elsewhere"))
    assert (keys(out), keys(moved)) == (["gate/1"], ["gate/2"])


def in_another_process(*command):
    """Closing a file drops all of a process's locks on it, so the run's own must not read its store."""
    assert psutil.Popen(list(map(str, command))).wait() == 0


@pytest.mark.parametrize("torn", [False, True])
def test_a_copy_of_a_running_site_opens_even_if_its_pages_are_of_different_moments(publish, tmp_path, torn):
    publisher, copy = publish(**SITE), tmp_path / "copy"
    publisher.write(report(events=[crossing(n, **at(n)) for n in range(500)]))
    publisher.write(report(events=[event(1)]))
    publisher._journal.writer.flush()
    store = publisher.folder / disk.STORE
    with closing(sqlite3.connect(store)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        in_another_process("cp", store, tmp_path / "early")
        publisher.write(report(events=[event(2), *(crossing(n, **at(n)) for n in range(500))]))
        publisher._journal.writer.flush()
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    publisher.write(report(events=[event(3)]))
    publisher._journal.writer.flush()
    in_another_process("cp", "-r", publisher.folder, copy)
    if torn:
        shutil.copy(tmp_path / "early", copy / disk.STORE)
    results = Results.of(copy)
    assert keys(copy) == ["gate/1", "gate/2", "gate/3"] and not results.shown()["running"]
    assert results.shown()["totals"][0]["totals"]["left"] == 1000
    assert bool(list(copy.glob("*.damaged-*"))) == torn
    assert Results.of(publisher.folder).shown()["running"]


def mounted(monkeypatch, folder, kind, options):
    disks = [*psutil.disk_partitions(all=True), SimpleNamespace(mountpoint=str(folder), fstype=kind, opts=options)]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: disks)


def test_on_a_network_disk_the_store_needs_no_shared_memory(publish, tmp_path, monkeypatch):
    publish(**SITE).close()
    mounted(monkeypatch, tmp_path, "nfs4", "rw,local_lock=none")
    publisher = publish(**SITE)
    publisher.write(report(events=[event(1)]))
    publisher._journal.writer.flush()
    assert keys(publisher.folder) == ["gate/1"] and not list(publisher.folder.glob("*-wal"))


@pytest.mark.parametrize(("kind", "options"), [("nfs", "rw,nolock"), ("cifs", "nobrl"), ("fuse.sshfs", "rw")])
@pytest.mark.parametrize("with_store", [True, False])
def test_a_disk_without_locks_is_read_but_never_written(
    publish, tmp_path, monkeypatch, history, kind, options, with_store
):
    publisher = publish(**SITE)
    publisher.write(report(events=[event(1)]))
    publisher.close()
    if not with_store:
        (publisher.folder / disk.STORE).unlink()
    mounted(monkeypatch, tmp_path, kind, options)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    for act in lambda: publish(**SITE), lambda: Review(publisher.folder, "0"):
        with pytest.raises(UsageError, match="does not share locks"):
            act()
    assert history(publisher.folder).stdout == (publisher.folder / "events.jsonl").read_text()
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


def test_a_store_of_a_later_release_is_refused_and_left_alone(publish):
    (publisher := publish(**SITE)).close()
    with closing(sqlite3.connect(publisher.folder / disk.STORE)) as db:
        db.execute("PRAGMA user_version = 3")
    with pytest.raises(UsageError, match="version 3"):
        publish(**SITE)
