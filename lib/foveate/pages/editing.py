"""Takes the live page's changes to the config: masks, zones, lines, ignored objects and rules."""

import threading
from typing import Any

from pydantic import TypeAdapter
from starlette.routing import Route

from foveate.detection.model import Model
from foveate.engine.setup import with_rules
from foveate.errors import UsageError
from foveate.pages.server import action
from foveate.settings import Camera, Settings
from foveate.settings.drawings import SHAPE_KEYS, Drawing, save_drawing, whole_config
from foveate.settings.rule_edits import RuleEdit, rule_fields, save_rule
from foveate.sinks.run import Run


class Editing:
    def __init__(self, run: Run) -> None:
        self._run, self._saving = run, threading.Lock()
        self._drawn: dict[str, Camera] = {}
        """In a run with no config file, the cameras with what has been drawn on them."""
        self.routes = [
            Route(
                "/api/drawing", action(TypeAdapter(Drawing), "a mask, a zone or a line", self._draw), methods=["POST"]
            ),
            Route("/api/rule", action(TypeAdapter(RuleEdit), "a rule", self._change_rule), methods=["POST"]),
        ]

    def _draw(self, drawing: Drawing) -> dict[str, str]:
        """Returns the name of the `file` that was changed, or in a run that has none the `yaml` of one."""
        with self._saving:
            if path := self._run.config:
                save_drawing(path, drawing)
                return {"file": path.name}
            cameras = self._run.settings.cameras | self._drawn
            if drawing.camera not in cameras:
                raise UsageError("the run has no such camera")
            self._drawn[drawing.camera] = drawing.applied_to(cameras[drawing.camera])
            return {"yaml": whole_config(cameras | self._drawn)}

    def _change_rule(self, edit: RuleEdit) -> dict[str, str]:
        if not (path := self._run.config):
            raise UsageError("rules are kept in a config file: start a live run with one, as `foveate run site.yaml`")
        model = self._run.model
        with self._saving:
            save_rule(path, edit, lambda rules: model and with_rules(self._run.settings.cameras, rules, model))
        return {"file": path.name}


def editable(settings: Settings, model: Model | None) -> dict[str, Any]:
    """What the page shows of the config. It holds no address and no secret."""
    usual = [model.names[label] for label in model.labels([])] if model else []
    shapes = {
        name: camera.model_dump(include={*SHAPE_KEYS, "timezone"})
        | {"classes": camera.classes or usual, "rules": list(camera.alerts)}
        for name, camera in settings.cameras.items()
    }
    return {"shapes": shapes, "rules": {name: rule_fields(rule) for name, rule in settings.alerts.items()}}
