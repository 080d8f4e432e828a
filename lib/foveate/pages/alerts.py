"""The live page's side of the desk: the alerts that wait, and the switches that arm and disarm."""

from itertools import islice
from typing import Any

from pydantic import BaseModel, TypeAdapter
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from foveate.pages.server import action, json_response
from foveate.sinks.run import Run
from foveate.store.standing import SITE

LISTED = 20
BY = "page"


class Switch(BaseModel):
    armed: bool
    rule: str = SITE


class Acknowledgement(BaseModel):
    uid: str
    earlier: bool = False


class Alerts:
    """Every answer is the desk's whole state, so that all open pages agree within a second."""

    def __init__(self, run: Run) -> None:
        self._run, self._desk = run, run.desk
        acknowledge = action(TypeAdapter(Acknowledgement), "an acknowledgement", self._acknowledge)
        self.routes = [
            Route("/api/desk", self._answer),
            Route("/api/switch", action(TypeAdapter(Switch), "a switch", self._switch), methods=["POST"]),
            Route("/api/acknowledge", acknowledge, methods=["POST"]),
        ]

    def state(self) -> dict[str, Any]:
        """`cameras` has the rule of each one's latest alert that waits."""
        standing = self._desk.standing
        waiting, disarmed = list(standing.waiting.values()), list(standing.disarmed.items())
        return {
            "alerts": [{**alert, "run": self._run.claim.run.id} for alert in islice(reversed(waiting), LISTED)],
            "waiting": len(waiting),
            "cameras": {alert["camera"]: alert["rule"] for alert in waiting},
            "disarmed": dict(disarmed),
        }

    async def _answer(self, _: Request) -> Response:
        return json_response(self.state())

    def _switch(self, switch: Switch) -> dict[str, Any]:
        self._desk.switch(switch.rule, switch.armed, BY)
        return self.state()

    def _acknowledge(self, asked: Acknowledgement) -> dict[str, Any]:
        self._desk.acknowledge(asked.uid, asked.earlier, BY)
        return self.state()
