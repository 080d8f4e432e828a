"""Posts each alert to a web address."""

import hmac
from base64 import b64encode
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import quote, urlsplit

from foveate.report import Report
from foveate.sinks.courier import Courier, Refused, Undelivered, Unreachable
from foveate.sinks.run import Run
from foveate.sinks.sink import to_json
from foveate.sources.address import split_address
from foveate.tls import client_context

TIMEOUT_S = 10.0
_TRY_AGAIN = 408, 425, 429
"""Besides those from 500 up."""


class WebhookSink:
    def __init__(self, run: Run) -> None:
        outputs = run.settings.outputs
        assert outputs.webhook
        address = split_address(outputs.webhook.get_secret_value())
        self._url = url = urlsplit(address.url)
        self._name = f"the webhook at {url.scheme}://{url.netloc}"  # Its path and query are often its secret.
        self._target = quote((url.path or "/") + (f"?{url.query}" if url.query else ""), safe="%/?:@!$&'()*+,;=~[]")
        self._headers = {"Content-Type": "application/json", "User-Agent": "foveate"}
        if address.user or address.password:
            login = f"{address.user or ''}:{address.password or ''}"
            self._headers["Authorization"] = f"Basic {b64encode(login.encode()).decode()}"
        self._key = outputs.webhook_secret.get_secret_value().encode() if outputs.webhook_secret else None
        self._tls = client_context() if url.scheme == "https" else None
        self._courier = Courier(run, "webhook", self._name, self._send)

    def write(self, report: Report) -> None:
        """Alerts come from the store."""

    def close(self) -> None:
        self._courier.close()

    def _send(self, alert: dict[str, Any]) -> None:
        try:
            status = self._post(to_json(alert))
        except (OSError, HTTPException, UnicodeError) as error:
            # Only these parts of an error are sure not to quote the request.
            why = getattr(error, "verify_message", None) or getattr(error, "strerror", None)
            why = why or (f"no answer in {TIMEOUT_S:g} s" if isinstance(error, TimeoutError) else "no HTTP answer")
            raise Unreachable(f"Can't reach {self._name}: {why}") from None
        if status >= 500 or status in _TRY_AGAIN:
            raise Undelivered(f"Can't post to {self._name}: it answers {status}")
        if not 200 <= status < 300:
            advice = "give the address that it redirects to" if 300 <= status < 400 else "check its address and secret"
            raise Refused(f"An alert was refused by {self._name}, with status {status}: {advice}")

    def _post(self, body: bytes) -> int:
        """Returns the answer's status. No redirect is followed, so the alert goes only where it was meant to."""
        host = self._url.netloc
        connection = (
            HTTPSConnection(host, timeout=TIMEOUT_S, context=self._tls)
            if self._tls
            else HTTPConnection(host, timeout=TIMEOUT_S)
        )
        signed = {"X-Foveate-Signature": f"sha256={hmac.digest(self._key, body, 'sha256').hex()}"} if self._key else {}
        with closing(connection):
            connection.request("POST", self._target, body, self._headers | signed)
            with connection.getresponse() as answer:
                return answer.status
