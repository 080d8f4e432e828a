"""Posts each alert to a web address. A thread of its own waits for the receiver, so a slow one stalls nothing."""

import hmac
import threading
import time
from base64 import b64encode
from collections import deque
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import quote, urlsplit

from foveate.report import Report
from foveate.sinks.run import Run
from foveate.sinks.sink import to_json
from foveate.sources.address import split_address
from foveate.store.filing import without_origin
from foveate.store.outbox import LATE_S, Item
from foveate.tls import client_context

TIMEOUT_S = 10.0
FIRST_RETRY_S, LONGEST_RETRY_S = 0.5, 30.0
TRIES_IN_TURN = 3
"""After this many failures, an alert goes to the back of the queue, in case the receiver fails only on that one."""
CLOSE_S, POLL_S = 1.0, 0.2
_TRY_AGAIN = 408, 425, 429
"""Besides those from 500 up."""


@dataclass(slots=True)
class _Post:
    item: Item
    failures: int = 0


class WebhookSink:
    def __init__(self, run: Run) -> None:
        outputs, self._run, self._troubles = run.settings.outputs, run, run.troubles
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
        self._delivery = run.outbox.delivery("webhook", "alert")
        self._put_off: deque[_Post] = deque()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._send_all, name="webhook", daemon=True)
        self._thread.start()

    def write(self, report: Report) -> None:
        """Alerts come from the store."""

    def close(self) -> None:
        self._closing.set()
        self._thread.join(CLOSE_S)
        if left := self._delivery.waiting():
            self._lose(f"{left} alerts have not reached {self._name}. They are sent if the run goes on within an hour.")

    def _send_all(self) -> None:
        pause_s, post = FIRST_RETRY_S, None
        while True:
            last_try = self._closing.is_set()
            if (post := post or self._next()) is None:
                if last_try:
                    return
            elif (late := time.time() - post.item.raised_utc > LATE_S) or self._send(post):
                if late:
                    self._lose(f"Alerts that {self._name} did not take within an hour are dropped.")
                self._delivery.done(post.item)
                pause_s, post = FIRST_RETRY_S, None
            elif last_try:
                return
            else:
                if post.failures >= TRIES_IN_TURN:
                    self._put_off.append(post)
                    post = None
                self._closing.wait(pause_s)
                pause_s = min(2 * pause_s, LONGEST_RETRY_S)

    def _next(self) -> _Post | None:
        """The next alert, or if there is none for now, one that the receiver has failed on."""
        item = self._delivery.take(0 if self._put_off or self._closing.is_set() else POLL_S)
        return _Post(item) if item else self._put_off.popleft() if self._put_off else None

    def _send(self, post: _Post) -> bool:
        """Returns whether the alert needs no other try."""
        try:
            status = self._post(to_json(self._run.linked(without_origin(post.item.event))))
        except (OSError, HTTPException, UnicodeError) as error:
            # Only these parts of an error are sure not to quote the request.
            why = getattr(error, "verify_message", None) or getattr(error, "strerror", None)
            why = why or (f"no answer in {TIMEOUT_S:g} s" if isinstance(error, TimeoutError) else "no HTTP answer")
            self._troubles.begin("webhook", f"Can't reach {self._name}: {why}. Alerts wait for it.")
            return False
        if 200 <= status < 300:
            self._troubles.end("webhook", f"Reached {self._name} again.")
            self._troubles.end("webhook losses", f"No more alerts are lost on the way to {self._name}.")
            return True
        if status >= 500 or status in _TRY_AGAIN:
            post.failures += 1
            self._troubles.begin("webhook", f"Can't post to {self._name}: it answers {status}. Alerts wait for it.")
            return False
        advice = "give the address that it redirects to" if 300 <= status < 400 else "check its address and secret"
        message = f"An alert was refused by {self._name}, with status {status}: {advice}. events.jsonl has them all."
        self._troubles.begin("webhook", message, failed=True)
        return True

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

    def _lose(self, message: str) -> None:
        self._troubles.begin("webhook losses", f"{message} events.jsonl has them all.", failed=True)
