"""One camera that is broken off and started again from its memory, with no Ray and no store."""

from foveate.engine.cues import Watchers
from foveate.engine.local import LocalStages
from foveate.engine.messages import CameraSetup, Setup
from foveate.engine.pacing import Pacers
from foveate.engine.reporter import Reporter
from foveate.engine.tick import Ticker
from foveate.report import Memory
from foveate.tuning import Tuning
from tests import stage


class Life:
    """It keeps what a store would: the events, the last record and the latest memory."""

    def __init__(self, camera, model=stage.MODEL, detect=stage.detect):
        self.camera, self._setup, self._detect = camera, Setup(model, "attend", Tuning(), None), detect
        self.events, self.records, self.memories = [], [], []
        self.start()

    def start(self):
        """Called with no `stop` before it, this is a kill."""
        memory = self.memories and Memory(self.memories[-1].state, self.memories[-1].pictures).until(self.records[-1])
        own = CameraSetup("cam", self.camera, memory=memory or None, may_break=True)
        self._stages, self._reporter = LocalStages(self._setup, {0: own}, self._detect), Reporter(self._setup.model)
        self._reporter.add_camera(0, "cam", self.camera)
        self._ticker = Ticker(self._stages, self._reporter)
        self._watchers, self._pacers = Watchers("attend", {0: self.camera}), Pacers("attend", {0: self.camera})
        return self

    def play(self, frames):
        for frame in frames:
            batch = self._pacers.pace({0: [frame]})
            self._ticker.step((batch, self._watchers.watch(batch)), frame.time_s, bid=frame.index % 2 == 0)
            self._take()
        return self

    def reload(self, **changes):
        self.camera = self.camera.model_copy(update=changes)
        self._reporter.add(self._stages.group.configure({0: CameraSetup("cam", self.camera, may_break=True)}))
        self._watchers, self._pacers = Watchers("attend", {0: self.camera}), Pacers("attend", {0: self.camera})
        return self._take()

    def stop(self, continued=True):
        self._ticker.close()
        self._reporter.close(continued)
        return self._take()

    def said(self, *names):
        return [(event.fields["event"], *map(event.fields.get, names)) for event in self.events]

    def _take(self):
        report = self._reporter.take()
        self.events += report.events
        self.records += report.records
        self.memories += report.memories.values()
        return self
