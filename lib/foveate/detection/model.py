"""What a run knows about its detector before it starts."""

from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from foveate.boxes import Size
from foveate.detection.names import COCO_80
from foveate.errors import UsageError


@dataclass(frozen=True)
class Model:
    path: Path
    format: str
    size: Size
    names: tuple[str, ...]
    pad: int
    detectable_px: float

    def labels(self, classes: list[str] | None) -> list[int]:
        """The labels of these class names, in any letter case; all labels for None."""
        known = [name.casefold() for name in self.names]
        for name in classes or ():
            if name.casefold() not in known:
                raise UsageError(f"the model has no class {name!r}: try {get_close_matches(name, known, 1, 0)[0]!r}")
        return sorted({known.index(name.casefold()) for name in classes or known})


def load_model(spec: str, class_names: list[str] | None = None) -> Model:
    """Read a YOLOX export."""
    import onnx

    path = Path(spec).resolve()
    if not path.is_file():
        raise UsageError(f"no model at {spec}")
    *_, height, width = (dim.dim_value for dim in onnx.load(path).graph.input[0].type.tensor_type.shape.dim)
    return Model(path, "yolox", (width, height), tuple(class_names or COCO_80), 114, 20)
