"""The beginnings of live clips that are still being recorded. One stands in for its clip if that never comes."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from foveate.settings.schema import MAX_CLIP_S
from foveate.store.folder import CLIPS, MEDIA

DRAFTS = ".recording"
"""The folder in which each has its clip's path. Whoever waits for a clip must not take its draft for it."""
OVERDUE_S = MAX_CLIP_S + 10
"""By then a clip has come, unless the process that read its camera has died."""


def discard_draft(folder: Path, clip: str) -> None:
    with suppress(OSError):
        (draft := folder / DRAFTS / clip).unlink(missing_ok=True)
        os.removedirs(draft.parent)


def keep_drafts(folder: Path, older_s: float = float("-inf")) -> None:
    """Makes the drafts that are older than this the clips themselves. Raises OSError."""
    for draft in list((folder / DRAFTS).glob(f"{CLIPS}/*/*/*{MEDIA[CLIPS]}")):
        name = draft.relative_to(folder / DRAFTS).as_posix()
        if time.time() - draft.stat().st_mtime > older_s:
            if not (clip := folder / name).exists():
                clip.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(draft, clip)
            discard_draft(folder, name)
