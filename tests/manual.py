"""The README and docs/ as blocks, commands and links, and tiny stand-ins for the files that they name."""

import re
import shlex
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path

import av
import numpy as np
from markdown_it import MarkdownIt
from PIL import Image

from tests.detection.exports import OBJECTS, export
from tests.evaluation.sequences import write_sequence

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PICTURE = np.random.default_rng(0).integers(0, 256, (16, 32, 3), np.uint8).repeat(8, 0).repeat(8, 1)


@dataclass(frozen=True)
class Piece:
    page: Path
    line: int
    kind: str
    """A fenced block's language, "code" for any other code, "link", or "heading"."""
    text: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"


@cache
def _pieces(page):
    found, tokens = [], MarkdownIt().enable("table").parse(page.read_text("utf-8"))
    for before, token in zip([None, *tokens], tokens, strict=False):
        line = token.map[0] + 1 if token.map else 0
        if token.type in ("fence", "code_block"):
            found.append(Piece(page, line, token.info if token.type == "fence" else "code", token.content))
        if before and before.type == "heading_open":
            found.append(Piece(page, line, "heading", "".join(child.content for child in token.children)))
        for child in token.children or ():
            if child.type == "code_inline":
                found.append(Piece(page, line, "code", child.content))
            elif target := child.attrs.get("href") or child.attrs.get("src"):
                found.append(Piece(page, line, "link", target))
    return found


def pieces(*kinds, pages=PAGES):
    return [piece for page in pages for piece in _pieces(page) if piece.kind in kinds or not kinds]


def anchors(page):
    """As GitHub makes them."""
    return {re.sub(r"[^\w -]", "", each.text.lower()).replace(" ", "-") for each in pieces("heading", pages=[page])}


def keys():
    """Each setting in the tables of keys, with its Default columns."""
    found = {}
    for page in PAGES:
        for header, body in re.findall(
            r"(?m)^(\| Key \| (?:Default|Meaning).*)\n((?:\|.*\n)+)", page.read_text("utf-8")
        ):
            for first, second in re.findall(r"(?m)^\|(.*?)\|(.*?)\|", body):
                default = second.strip(" `") if header.startswith("| Key | Default") else ""
                for key in re.findall(r"`(\w+)`", first):
                    found.setdefault(key, []).append(default)
    return found


def commands(piece):
    """The words of each command of this project in a piece, from `foveate` or from its module's name."""
    for line in piece.text.replace("\\\n", " ").splitlines():
        if not re.search(r"\b(foveate|python3?) ", line):
            continue
        for joins, group in groupby(shlex.split(line, comments=True), lambda word: word in ("&&", "|", "&")):
            words = [] if joins else list(group)
            while words and re.match(r"[A-Z_]+=", words[0]):
                del words[0]
            match words:
                case ["python", "start.py", "test" | "gpu", *_]:
                    pass
                case ["foveate", *rest] | ["python", "start.py", *rest] | ["python", "-m", "foveate", *rest] if rest:
                    yield ["foveate", *rest]
                case ["python", "-m", module, *rest] if module.startswith("bench"):
                    yield [module, *rest]
                case ["ray", "exec", _, remote]:
                    yield from commands(Piece(piece.page, piece.line, piece.kind, remote))


def is_local(name):
    """A path that a test may make in its own folder."""
    return not re.match(r"[/~]|\w+:|\.\.", name)


def stand_in(path):
    """Makes the kind of file that the name suggests. A name with no suffix is a card, or a MOT sequence."""
    if path.is_file():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    match path.suffix.lower():
        case ".mp4":
            with av.open(str(path), "w") as container:
                stream = container.add_stream("libx264", 10, width=PICTURE.shape[1], height=len(PICTURE))
                for _ in range(8):
                    container.mux(stream.encode(av.VideoFrame.from_ndarray(PICTURE, "rgb24")))
                container.mux(stream.encode())
        case ".jpg" | ".png":
            Image.fromarray(PICTURE).save(path)
        case ".onnx" if path.stem == "my_detector":  # It is run without foveate, so its layout and size matter.
            Path(export(path.parent, "end-to-end", OBJECTS[:1], (416, 416))).replace(path)
        case ".onnx":
            Path(export(path.parent, "yolov8")).replace(path)
        case ".yaml":
            stand_in(path.with_suffix(".mp4"))
            path.write_text(f"cameras: {{gate: {path.stem}.mp4}}", "utf-8")
        case "" if "MOT" in path.name:
            write_sequence(path)
        case "" if path.name == "nvr":
            stand_in(path / "2027-01-02/03/yard/15.00.mp4"), stand_in(path / "2027-01-02/03/gate/15.00.mp4")
        case "":
            stand_in(path / "DJI_0001.MP4"), stand_in(path / "DJI_0002.JPG")
        case _:
            raise ValueError(f"there is no stand-in for a file like {path.name}")
