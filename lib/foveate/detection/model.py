"""What a run knows about its detector. Every actor imports this, so the heavy imports wait inside load_model."""

from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Self

from foveate.boxes import Size
from foveate.detection import hub, yolox
from foveate.detection.formats import FORMATS
from foveate.detection.names import COCO_91, UNUSED, default_labels, plain, typed
from foveate.errors import UsageError


@dataclass(frozen=True)
class Model:
    path: Path
    format: str
    """A key of FORMATS."""
    size: Size
    names: tuple[str, ...]
    pad: int
    """The grey of the padding."""
    detectable_px: float
    """The longer side, in model pixels, of the smallest object that it finds with useful recall."""
    batch: int | None = None
    """The batch that the file fixes."""
    ready: bool = False
    """Whether the file already takes uint8 planes."""
    counted: int | None = None
    """The number of classes, where the file tells."""
    cache: Path | None = None
    """The user's cache folder, for engines: Ray's processes have another home."""
    quantisable: bool = False
    """Whether this is the default model, which is known to keep its accuracy in int8."""
    precision: str = "auto"
    """The setting of that name: auto, fp16 or fp32."""

    @classmethod
    def of(
        cls,
        path: Path,
        format: str,
        size: Size,
        names: tuple[str, ...],
        batch: int | None,
        ready: bool,
        counted: int | None,
        quantisable: bool = False,
    ) -> Self:
        """The model with its format's padding and smallest object, and this user's cache."""
        pad, detectable_px = FORMATS[format].pixels.pad, FORMATS[format].detectable_px
        return cls(
            path, format, size, names, pad, detectable_px, batch, ready, counted, hub.cache_folder(), quantisable
        )

    def advice(self, device: str | None) -> list[str]:
        """What to tell a user who runs this model on this device, once at the start."""
        return [yolox.ADVICE] if self.quantisable and device == "cpu" else []

    def labels(self, classes: list[str] | None) -> list[int]:
        """The labels of these class names, in any letter case. The name `all` stands for every class.

        With no names: people, vehicles and animals if the model has COCO's classes, and otherwise all of them.
        Raises UsageError for a name that the model does not have.
        """
        if not classes:
            return default_labels(self.names)
        known = {label: plain(name) for label, name in enumerate(self.names) if name != UNUSED}
        asked, choices = {plain(name): name for name in classes}, set(known.values())
        for word, name in asked.items():
            if word not in choices and word != "all":
                close = get_close_matches(_OTHER_WORDS.get(word, word), choices, 1)
                hint = f"Did you mean {close[0]!r}?" if close else f"It has: {', '.join(known.values())}"
                raise UsageError(f"The model has no class {name!r}. {hint}")
        everything = "all" in asked and "all" not in choices
        return [label for label, word in known.items() if word in asked or everything]


_OTHER_WORDS = dict.fromkeys(("people", "human", "pedestrian"), "person") | {"vehicle": "car", "bike": "bicycle"}


def load_model(spec: str, class_names: list[str] | None = None, precision: str = "auto") -> Model:
    """The model in a file, of a name, or at hf:OWNER/REPO/FILE. Only a first use of the last two needs the network.

    `class_names` and `precision` are the settings of those names.
    """
    if spec.casefold() in (hub.DEFAULT, hub.DEFAULT_REPO):
        model = Model.of(hub.default_model(), "detr", hub.DEFAULT_SIZE, COCO_91, 1, True, len(COCO_91), True)
    else:
        from foveate.detection.export import read_export

        path = _file(spec)
        model = Model.of(path, **vars(read_export(path, named=bool(class_names))))
    model = replace(model, precision=precision)
    if not class_names:
        return model
    if model.counted not in (None, len(class_names)):
        raise UsageError(
            f"class_names has {len(class_names)} names, but {spec} has {model.counted} classes: "
            "name each, in a list or one to a line"
        )
    return replace(model, names=typed(class_names))


def _file(spec: str) -> Path:
    if (name := spec.casefold().replace("_", "-")) in yolox.SUMS:
        return yolox.fetch(name)
    path = hub.fetch(spec[3:]) if spec.casefold().startswith("hf:") else Path(spec).expanduser().absolute()
    if not path.is_file():
        names = ", ".join([hub.DEFAULT, *yolox.SUMS])
        raise UsageError(f"No model file at {path}: give an ONNX file, {names}, or hf:OWNER/REPO/FILE")
    return path
