"""`foveate saliency`: the papers' saliency maps of photos, without Ray."""

from pathlib import Path
from typing import Annotated

import typer

from foveate.errors import UsageError


def saliency(
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE...", help="Photos.")],
    method: Annotated[str, typer.Option(help="vocus2, aim or mr-aim.")] = "vocus2",
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the maps.")] = Path("saliency"),
) -> None:
    """Write each photo's saliency map as a grey PNG."""
    from PIL import Image

    from foveate.saliency.maps import saliency_map
    from foveate.sources.photo import read_rgb

    faults = []
    for target, image in _targets(images, out).items():
        try:
            rgb = read_rgb(image)
        except UsageError as error:
            faults.append(str(error))
            continue
        grey = (saliency_map(rgb, method) * 255).round().astype("uint8")
        try:
            out.mkdir(parents=True, exist_ok=True)
            Image.fromarray(grey).save(target)
        except OSError as error:
            raise UsageError(f"can't write {target}: {error.strerror}: choose another --out") from None
        typer.echo(target)
    if faults:
        raise UsageError("\n".join(faults))


def _targets(images: list[Path], out: Path) -> dict[Path, Path]:
    """Returns each photo by the path of its map. Raises UsageError if a map would overwrite a photo or another map."""
    photos = {image.resolve(): image for image in images}
    taken = {str(path).casefold(): f"the photo {image}" for path, image in photos.items()}
    targets = {}
    for image in photos.values():
        target = out / f"{image.stem}.png"
        key = str(target.resolve()).casefold()
        if key in taken:
            raise UsageError(f"the map of {image}, {target}, would replace {taken[key]}: give it another --out")
        taken[key], targets[target] = f"the map of {image}", image
    return targets
