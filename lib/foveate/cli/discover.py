"""`foveate discover`: prints a config for the ONVIF cameras that answer on this machine's networks."""

import json
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from typing import TYPE_CHECKING, Annotated
from urllib.parse import unquote, urlsplit

import typer

from foveate.names import safe_name
from foveate.sources.address import printable, split_address

if TYPE_CHECKING:
    from onveef.wsdiscovery import DiscoveredDevice

LOGIN = 'defaults: {user: admin, password: "${CAMERA_PASSWORD}"}    # Set that variable, or give each camera its own.'


def discover(
    seconds: Annotated[float, typer.Option(min=0.1, max=60, help="How long to wait for answers.")] = 3,
) -> None:
    """Print a config for the ONVIF cameras on this network.

    It sends one kind of multicast message (WS-Discovery) to each of this machine's networks, and no login.
    """
    from onveef import wsdiscovery

    from foveate.sources.stream import own_hosts

    with ThreadPoolExecutor(64) as pool:
        answers = pool.map(lambda host: wsdiscovery.discover(timeout_s=seconds, interface_ip=host, ttl=1), own_hosts())
        lines = camera_lines(device for devices in answers for device in devices)
    if not lines:
        print(
            "No ONVIF camera answered. Check that ONVIF is switched on in the cameras, and that they are on the same "
            "network as this machine, with no router or container between. Or give one by hand, as onvif://HOST.",
            file=sys.stderr,
        )
        raise typer.Exit(1)
    print(LOGIN, "cameras:", *lines, sep="\n")


def camera_lines(devices: Iterable["DiscoveredDevice"]) -> list[str]:
    """A line of the config for each. All that they say of themselves is quoted, as anything on a network can answer."""
    from foveate.sources.onvif import DEVICE_PATH

    found, lines, names = {}, [], set[str]()
    for device in devices:
        plain = sorted((one for one in device.xaddrs if one.startswith("http://")), key=lambda one: "[" in one)
        with suppress(ValueError, IndexError):  # IPv4 first, as a link-local IPv6 address needs its interface.
            url = urlsplit(split_address(plain[0]).shown)
            found[f"onvif://{url.netloc}{'' if url.path == DEVICE_PATH else url.path}"] = device
    for source, device in sorted(found.items()):
        name = stem = safe_name("-".join(unquote(device.name)[:40].split()) or urlsplit(source).hostname or "")
        numbers = count(2)
        while name.casefold() in names:
            name = f"{stem}-{next(numbers)}"
        names.add(name.casefold())
        hardware = ascii(printable(unquote(device.hardware))[:40])[1:-1].replace("$", "")
        quoted = json.dumps(source.replace("${", "$${"))
        lines.append(f"  {json.dumps(name, ensure_ascii=False)}: {quoted}" + (f"    # {hardware}" if hardware else ""))
    return lines
