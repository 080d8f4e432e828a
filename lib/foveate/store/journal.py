"""Takes a run's reports, keeps its totals and its progress, and passes them to the writer without waiting for it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from foveate.report import Memory, Report
from foveate.settings import Settings
from foveate.sinks.sink import Troubles, to_json, to_lines
from foveate.store import folder as disk
from foveate.store.filing import Filing
from foveate.store.ledger import Entry
from foveate.store.memories import load_memories
from foveate.store.opening import Claim
from foveate.store.outbox import Outbox
from foveate.store.retention import Periods
from foveate.store.standing import Standing
from foveate.store.summary import Summary
from foveate.store.totals import Totals
from foveate.store.watched import Progress, Stretch
from foveate.store.writer import Batch, Changes, Writer


@dataclass(frozen=True)
class Earlier:
    """Where the stopped run that this one continues had come to."""

    totals: Report
    """As a report in which no camera has ended."""
    first: dict[str, Stretch]
    last: dict[str, Stretch]
    memories: dict[str, Memory]


class Journal:
    def __init__(self, claim: Claim, settings: Settings, summary: Summary, troubles: Troubles) -> None:
        """Reads what the run needs in order to go on. It writes nothing before `start`."""
        run, self._settings, self._summary = claim.run, settings, summary
        with claim.database.reading() as db:
            self.totals, self._progress = Totals(db, run), Progress(db, run.id)
            self.outbox, self._filing = Outbox(claim.database, db, run), Filing(db, run, claim.folder)
            memories, self.standing = load_memories(db, run.id), Standing(db, run.id)
        self.totals.configure(settings, first=not claim.resumed)
        self._progress.configure(settings.cameras)
        summary.follow(self.totals, self._progress)
        self.earlier: Earlier | None = None
        if claim.resumed:
            first, last = dict(self._progress.first), {name: replace(own) for name, own in self._progress.last.items()}
            memories = {
                name: own.until(last[name].last_stamp()) if name in last else own for name, own in memories.items()
            }
            self.earlier = Earlier(summary.resume(run.summary()), first, last, memories)
        self._periods = Periods(claim.folder, run.period, settings.outputs) if run.live else None
        self._unsaved_settings: Settings | None = settings
        self.writer = Writer(claim, troubles, self.outbox, self._filing.video_heads, self._state)

    def start(self, rotated: Callable[[], None]) -> None:
        """`rotated` is called from the writer's thread whenever a period has ended."""
        self.writer.start(self._periods.current() if self._periods else "", rotated)

    def write(self, report: Report) -> Report:
        """Returns the report with the paths of its events' files. Call it inside `writer.taking`."""
        filing, period = self._filing, self._periods.current() if self._periods else ""
        records = report.batch
        if report.settings:
            self._settings = self._unsaved_settings = report.settings
            self.totals.configure(report.settings)
            self._progress.configure(report.settings.cameras)
        report = replace(report, events=[filing.filed(e, period, self.writer.room.for_bulk) for e in report.events])
        filing.note_origins(records.stamps)
        self._progress.note(records.stamps, (event.fields for event in report.events))
        self._summary.write(report)
        now_utc, reloaded = time.time(), report.settings is not None
        entries = [
            Entry(seq, fields, to_json(fields), now_utc, self.totals.add(fields, reloaded))
            for seq, fields in enumerate(map(filing.stored, report.events), self.outbox.last_seq + 1)
        ]
        for entry in entries:
            self.standing.add(entry.fields)
        pictures = {event.fields[kind]: jpeg for event in report.events for kind, jpeg in event.pictures.items()}
        close_ups = {e.fields["picture"]: e.pictures["picture"] for e in report.events if "picture" in e.pictures}
        self.outbox.add(entries, close_ups)
        logs = {disk.FRAMES: records.lines, disk.GROUND: to_lines(report.ground)}
        logs.update(filing.video(camera, data) for camera, data in report.video.items())
        changes = Changes(entries, [(period, to_json(line)) for line in report.ground], dict(report.memories))
        to_cut = filing.clips_to_cut(report.events, self._settings)
        logs = {name: data for name, data in logs.items() if data}
        batch = Batch(period, changes, records.counts.total(), logs, pictures, filing.clips_made(report.clips), to_cut)
        self.writer.add(batch)
        if self._periods:
            self._periods.grow(len(batch))
        return report

    def close(self) -> dict[str, Any]:
        """Stores what is left, and returns the summary. If the disk failed, that is the one that was last stored."""
        self.writer.close(self._summary.close)
        return self.writer.summary if self.writer.fault else self._summary.fields()

    def _state(self, with_summary: bool) -> Changes:
        """What is stored only with a commit. The writer calls it between two reports."""
        settings, self._unsaved_settings = self._unsaved_settings, None
        return Changes(
            stretches=self._progress.take(),
            positions=self.outbox.positions(),
            configured=(settings, self.totals.json()) if settings else None,
            summary=self._summary.fields() if with_summary else None,
        )
