"""Sends each alert to phones, with its picture and a link, through Apprise."""

import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, tzinfo
from functools import partial
from hashlib import scrypt
from typing import Any

from foveate.errors import UsageError
from foveate.report import Report
from foveate.sinks.courier import Courier, Undelivered
from foveate.sinks.run import Run

Alert = dict[str, Any]


class NotifySink:
    """Each address has its own courier, so one that is down neither delays the others nor makes them repeat."""

    def __init__(self, run: Run) -> None:
        try:
            from apprise import Apprise, AppriseAsset
        except ImportError:
            raise UsageError("outputs.notify needs Apprise: run `pip install 'foveate[notify]'`.") from None
        logging.getLogger("apprise").propagate = False  # Its messages quote topics and addresses.
        # By default it would follow redirects, and have each phone fetch an icon from GitHub.
        asset = AppriseAsset(
            app_id="foveate", async_mode=False, http_redirects=False, image_url_mask="", image_url_logo=""
        )
        self._run, receivers = run, {}
        for number, secret in enumerate(run.settings.outputs.notify, 1):
            address = secret.get_secret_value().strip()
            if (service := Apprise.instantiate(address, asset)) is None:
                raise UsageError(
                    f"outputs.notify: Apprise can't use address {number}. Write it like ntfys://HOST/TOPIC."
                )
            receivers[_key_of(address)] = f"{service.service_name} (address {number} of outputs.notify)", service
        self._couriers = [
            Courier(run, key, name, partial(self._send, name, Apprise(service, asset)))
            for key, (name, service) in receivers.items()
        ]

    def write(self, report: Report) -> None:
        """Alerts come from the store."""

    def close(self) -> None:
        with ThreadPoolExecutor() as pool:
            list(pool.map(Courier.close, self._couriers))

    def _send(self, name: str, receiver: Any, alert: Alert) -> None:
        from apprise.attachment.memory import AttachMemory

        camera = self._run.settings.cameras.get(alert["camera"])
        title, body = worded(alert, camera.time_zone if camera else None)
        jpeg = self._run.outbox.picture(alert["picture"]) if "picture" in alert else None
        # A server may take no pictures, or have no room for more. The words must get through all the same.
        for picture in [AttachMemory(jpeg, "alert.jpg", "image/jpeg"), None] if jpeg else [None]:
            if receiver.notify(body, title, "warning", body_format="text", attach=picture):
                return
        raise Undelivered(f"Can't send to {name}: it can't be reached, or refuses the address or the login")


def worded(alert: Alert, zone: tzinfo | None) -> tuple[str, str]:
    """The title and the text. The time is in the text, since a message may arrive late."""
    if "fault" in alert:
        what = f"The camera has been {alert['fault']} for {alert['duration']:.0f} s ({alert['reason']})"
    elif "line" in alert:
        what = f"{alert['class']} crossed {alert['line']} ({alert.get('direction_name', alert['direction'])})"
    else:
        what = f"{alert['class']} in {alert.get('zone', 'view')}"
    when = f"{alert['time']:.0f} s"
    if "utc" in alert:
        when = f"{datetime.fromisoformat(alert['utc']).astimezone(zone):%H:%M:%S on %Y-%m-%d}"
    link = alert.get("clip_url") or alert.get("view_url")
    return f"{alert['rule']} at {alert['camera']}", f"{what} at {when}" + (f"\n{link}" if link else "")


def _key_of(address: str) -> str:
    """It is stored, so it is slow to derive: a short password in the address can't be guessed from it."""
    return f"notify/{scrypt(address.encode(), salt=b'foveate notify', n=2**14, r=8, p=1, dklen=4).hex()}"
