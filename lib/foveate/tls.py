"""The certificate authorities that streams, the MQTT client and the webhook trust."""

import ssl
from pathlib import Path

import certifi


def authorities_file() -> str:
    """The system's file of authorities, or certifi's where Python knows of none, as on macOS and Windows."""
    return ssl.get_default_verify_paths().cafile or certifi.where()


def client_context(own_authority: Path | None = None) -> ssl.SSLContext:
    """A context that trusts only `own_authority`; without one, the system's store and `authorities_file()`."""
    context = ssl.create_default_context(cafile=own_authority)
    if own_authority is None:
        context.load_verify_locations(authorities_file())
    return context
