"""Draws each camera's records on its frames and encodes them, for --video."""

from collections import defaultdict

from foveate.frame import Frame
from foveate.report import Record, Report
from foveate.sinks import video


class Videos:
    def __init__(self, setup: tuple[dict[str, int], bool]) -> None:
        """Takes the cameras' numbers, by name, and whether looks are drawn."""
        self._numbers, show_looks = setup
        self._videos: dict[str, video.Recorder] = defaultdict(lambda: video.Recorder(show_looks))

    def configure(self, numbers: dict[str, int]) -> None:
        """Set the cameras' numbers, by name. A removed camera's video continues if the camera is added again."""
        self._numbers = numbers

    def add(self, batch: dict[int, list[Frame]], records: list[Record]) -> dict[str, bytes]:
        """Encode the frames that have a record, and return the next bytes of each camera's video."""
        frames = {(number, frame.index): frame for number, own in batch.items() for frame in own}
        encoded: dict[str, bytes] = defaultdict(bytes)
        for record in records:
            if frame := frames.get((self._numbers.get(record["camera"], -1), record["frame"])):
                encoded[record["camera"]] += self._videos[record["camera"]].add(frame, record)
        return encoded

    def close(self) -> dict[str, bytes]:
        return {name: recorder.close() for name, recorder in self._videos.items()}


def add_video(report: Report, encoded: dict[str, bytes]) -> None:
    """Put the bytes that `Videos` gave into a report."""
    for name, data in encoded.items():
        report.video[name] = report.video.get(name, b"") + data
