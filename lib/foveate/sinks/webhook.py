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
from foveate.sinks.sink import Run, to_json
from foveate.sources.address import split_address
from foveate.tls import client_context

BACKLOG_ALERTS = 1000
TIMEOUT_S = 10.0
FIRST_RETRY_S, LONGEST_RETRY_S = 0.5, 30.0
TRIES_IN_TURN = 3
"""After this many failures, an alert goes to the back of the queue, in case the receiver fails only on that one."""
GIVE_UP_S = 3600.0
CLOSE_S = 1.0
_TRY_AGAIN = 408, 425, 429
"""Besides those from 500 up."""


@dataclass(slots=True)
class _Post:
    body: bytes
    give_up_s: float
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
        self._backlog: deque[_Post] = deque()
        self._sending: _Post | None = None
        self._changed, self._closing = threading.Condition(), threading.Event()
        self._thread = threading.Thread(target=self._send_all, name="webhook", daemon=True)
        self._thread.start()

    def write(self, report: Report) -> None:
        for event in (event for event in report.events if event.fields["event"] == "alert"):
            with self._changed:
                self._backlog.append(_Post(to_json(self._run.linked(event.fields)), time.monotonic() + GIVE_UP_S))
                if len(self._backlog) > BACKLOG_ALERTS:
                    self._backlog.popleft()
                    self._lose(f"Too many alerts wait for {self._name}: the oldest are dropped.")
                self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closing.set()
            self._changed.notify()
        self._thread.join(CLOSE_S)
        with self._changed:
            if left := len(self._backlog) + (self._sending is not None):
                self._lose(f"{left} alerts never reached {self._name}.")
            self._backlog.clear()

    def _send_all(self) -> None:
        pause_s = FIRST_RETRY_S
        while post := self._next():
            last_try = self._closing.is_set()
            done = self._send(post)
            with self._changed:
                self._sending = None
                if not done:
                    (self._backlog.appendleft if post.failures < TRIES_IN_TURN else self._backlog.append)(post)
            if done:
                pause_s = FIRST_RETRY_S
            elif last_try:
                return
            else:
                self._closing.wait(pause_s)
                pause_s = min(2 * pause_s, LONGEST_RETRY_S)

    def _next(self) -> _Post | None:
        """Waits for an alert to send. None once the sink is closed and nothing is left."""
        with self._changed:
            while self._changed.wait_for(lambda: self._backlog or self._closing.is_set()) and self._backlog:
                if (post := self._backlog.popleft()).give_up_s > time.monotonic():
                    self._sending = post
                    return post
                self._lose(f"Alerts that {self._name} did not take within an hour are dropped.")
        return None

    def _send(self, post: _Post) -> bool:
        """Returns whether the alert needs no other try."""
        try:
            status = self._post(post.body)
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
