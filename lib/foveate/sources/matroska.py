"""Whether a Matroska or WebM file was written to its end (RFC 8794 and RFC 9559)."""

from pathlib import Path
from typing import BinaryIO

_SEGMENT, _CLUSTER, _VOID = 0x18538067, 0x1F43B675, 0xEC


def is_half_written(path: Path) -> bool:
    """True if its last element is cut off, or if the room that its writer kept for the index is still empty.

    A file that was streamed, as to a pipe, states no length either, but is whole.
    """
    end, unfinished = path.stat().st_size, False
    with path.open("rb") as file:
        while file.tell() < end:
            (kind, _), (size, length) = _number(file), _number(file)
            if not length or (unfinished and kind == _VOID):
                return True
            size -= 1 << 7 * length  # the marker of its length
            unknown = size == (1 << 7 * length) - 1
            if kind == _SEGMENT and not unknown:
                return file.tell() + size > end
            unfinished = kind == _SEGMENT
            if not (unknown and kind in (_SEGMENT, _CLUSTER)) and file.seek(size, 1) > end:
                return True
    return False


def _number(file: BinaryIO) -> tuple[int, int]:
    """A variable-length integer with its marker bit, and its length in bytes. That is 0 if it is broken."""
    first = file.read(1)
    length = 9 - int.from_bytes(first).bit_length()
    data = first + file.read(length - 1)
    return int.from_bytes(data), length if len(data) == length <= 8 else 0
