"""The thesis's foveated training set (3.2.1): one image for each object, with the fovea on it, in COCO format."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from pydantic import BaseModel, FiniteFloat, ValidationError

from foveate.boxes import centres, sides
from foveate.errors import UsageError
from foveate.optics.foveation import foveate
from foveate.sources.photo import read_rgb


class CocoImage(BaseModel):
    id: int | str
    file_name: str
    width: int
    height: int
    license: int | str | None = None


class CocoObject(BaseModel):
    image_id: int | str
    category_id: int
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    iscrowd: int = 0


class Coco(BaseModel):
    images: list[CocoImage]
    annotations: list[CocoObject]
    categories: list[dict[str, Any]]
    licenses: list[Any] = []
    info: Any = {}

    def objects_by_image(self) -> list[tuple[CocoImage, list[CocoObject]]]:
        """The images that have objects."""
        objects = defaultdict(list)
        for each in self.annotations:
            objects[each.image_id].append(each)
        if strays := objects.keys() - {image.id for image in self.images}:
            raise UsageError(f"an annotation has image_id {min(strays, key=str)!r}, which is not under `images`")
        return [(image, objects[image.id]) for image in self.images if image.id in objects]


def read_coco(path: str | Path) -> Coco:
    try:
        return Coco.model_validate(json.loads(Path(path).read_bytes()))
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "the top level"
        raise UsageError(f"{path} is not a COCO instances file: at {where}: {fault['msg']}") from None
    except (OSError, ValueError) as error:
        raise UsageError(f"can't read {path} as JSON: {error}") from None


def corners(objects: list[CocoObject]) -> np.ndarray:
    """COCO's x, y, width, height as xyxy."""
    xywh = np.array([each.bbox for each in objects]).reshape(-1, 4)
    return np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])


def export_foveated(instances: str | Path, images: str | Path, out: str | Path, size: int = 416) -> int:
    """Write out/images/*.png and out/instances.json, and return the count of images.

    Every picture keeps all of its objects' boxes, but for those squeezed below a pixel; `in_fovea` marks the
    one that it was made for. A crowd gets no picture of its own. Masks are left out.
    """
    coco, out = read_coco(instances), Path(out)
    if (out / "instances.json").exists() or any((out / "images").glob("*")):
        raise UsageError(f"{out} already holds a data set: choose another folder")
    labelled = coco.objects_by_image()
    if lost := next((image for image, _ in labelled if not Path(images, image.file_name).is_file()), None):
        raise UsageError(f"{instances} names {lost.file_name}, which is not in {images}: give the images' folder")
    (out / "images").mkdir(parents=True, exist_ok=True)
    pictures: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image, objects in labelled:
        rgb, xyxy = read_rgb(Path(images, image.file_name)), corners(objects)
        if rgb.shape[:2] != (image.height, image.width):
            raise UsageError(
                f"{image.file_name} is {rgb.shape[1]}×{rgb.shape[0]} when upright, but {instances} labels it as "
                f"{image.width}×{image.height}: its boxes would be misplaced, so label the upright image"
            )
        for target in (row for row, each in enumerate(objects) if not each.iscrowd):
            picture, foveation = foveate(rgb, centres(xyxy[target]), size)
            number = len(pictures) + 1
            name = f"{number:08d}.png"  # lossless: the periphery is all sharp edges, which JPEG smears
            Image.fromarray(picture).save(out / "images" / name, compress_level=1)
            made = CocoImage(id=number, file_name=name, width=size, height=size, license=image.license)
            pictures.append(made.model_dump(exclude_none=True) | {"source": image.file_name})
            mapped = foveation.to_view(xyxy)
            xywh = np.hstack([mapped[:, :2], sides(mapped)]).round(2)
            for row in np.flatnonzero((xywh[:, 2:].min(axis=1) >= 1) | (np.arange(len(xywh)) == target)):
                annotations.append(
                    objects[row].model_dump()
                    | {"id": len(annotations) + 1, "image_id": number, "bbox": xywh[row].tolist()}
                    | {"area": round(xywh[row, 2:].prod(), 2), "in_fovea": bool(row == target)}
                )
    rest = coco.model_dump(include={"categories", "licenses", "info"})
    (out / "instances.json").write_text(json.dumps(rest | {"images": pictures, "annotations": annotations}))
    return len(pictures)
