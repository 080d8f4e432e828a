"""A page as one file: its styles, scripts and first data are inside it, so it needs no server and no network."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from string import Template
from typing import Any

from foveate.pages import palette
from foveate.sinks.sink import to_json

MAP = "ground", "plot", "map"
SCRIPTS = {
    "access": ("parts", "access"),
    "live": (
        *("parts", "clock", "filters", "camera", "history", "alerts"),
        *("drawing", "rules", "counts", "enlarged", "finds", "player", *MAP, "changes", "search", "live"),
    ),
    "report": ("parts", "clock", "filters", "finds", "timeline", "player", *MAP, "report"),
    "review": ("parts", "clock", "filters", "finds", "timeline", "player", *MAP, "changes", "review"),
}


def page(name: str, data: dict[str, Any]) -> bytes:
    static = files(__package__) / "static"
    style = (static / "style.css").read_text("utf-8")
    script = "\n".join(['"use strict";', *((static / f"{part}.js").read_text("utf-8") for part in SCRIPTS[name])])
    colours = {"confirmed": palette.CONFIRMED, "tentative": palette.TENTATIVE, "other": palette.OTHER_REASON}
    style_data = {"colours": colours, "reasons": palette.REASONS, "faintest_shown": palette.FAINTEST_SHOWN}
    # With no "<" in it, nothing in the data can end its element.
    text = to_json(data | style_data).decode().replace("<", "\\u003c")
    fields = {"name": name, "style": style, "script": script, "data": text}
    fields |= {f"{key}_hash": b64encode(sha256(fields[key].encode()).digest()).decode() for key in ("style", "script")}
    return Template((static / "page.html").read_text("utf-8")).substitute(fields).encode()
