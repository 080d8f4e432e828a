"""Names of cameras and zones. Each becomes a level of an MQTT topic and a file's name, on any system."""

import re

MAX_NAME_BYTES = 100
_UNSAFE = re.compile(r'[/\\+#<>:"|?*\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff]|\.\.+|^[.\s]|[.\s]$')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|com[\d¹²³]|lpt[\d¹²³]) *(\..*)?", re.IGNORECASE)


def checked_name(name: str) -> str:
    """Return the name if it is safe in a topic and as a file name. Otherwise raise ValueError with the reason."""
    if unsafe := _UNSAFE.search(name):
        fault = f"can't have {unsafe[0]!r} there"
    elif _WINDOWS_DEVICE.fullmatch(name):
        fault = "is a device on Windows"
    elif not 0 < len(name.encode()) <= MAX_NAME_BYTES:
        fault = f"must be 1 to {MAX_NAME_BYTES} bytes long"
    else:
        return name
    raise ValueError(f"the name {fault}; it names topics and files, so use letters, digits, - and _")


def safe_name(text: str) -> str:
    """The nearest name that `checked_name` accepts."""
    name = _UNSAFE.sub("_", text).encode()[: MAX_NAME_BYTES - 1].decode(errors="ignore")
    name = _UNSAFE.sub("_", name) or "camera"  # The cut may have left a dot or a space at the end.
    return f"_{name}" if _WINDOWS_DEVICE.fullmatch(name) else name
