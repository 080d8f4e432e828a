"""From sources and flags to `Settings`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from foveate.names import safe_name
from foveate.settings import Camera, Settings


def make_settings(sources: Any, **flags: Any) -> Settings:
    flags = {key: value for key, value in flags.items() if value is not None}
    shared = {key: flags.pop(key) for key in list(flags) if key not in Settings.model_fields}
    fields: dict[str, Any] = {}
    if not isinstance(sources, Mapping):
        typed = [str(s) for s in ([sources] if isinstance(sources, str | Path) else sources)]
        if typed[0].endswith((".yaml", ".yml")):
            fields = yaml.safe_load(Path(typed[0]).read_bytes())
            sources = fields.pop("cameras")
        else:
            sources = dict(s.split("=", 1) if "=" in s else (safe_name(Path(s).stem), s) for s in typed)
    defaults = fields.pop("defaults", {})
    cameras = {
        name: Camera(**defaults | (c if isinstance(c, dict) else {"source": str(c)}) | shared)
        for name, c in sources.items()
    }
    return Settings(**fields | flags, cameras=cameras)
