"""The SQLite file that holds the history of an `out`: creating it, transactions, and the disks that it may lie on."""

import errno
import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib.resources import files
from pathlib import Path

import psutil

from foveate.errors import UsageError
from foveate.store.folder import STORE

Db = sqlite3.Connection

VERSION = 2
"""Of the store and of the files beside it. Version 1 had no store."""
BUSY_S = 10.0
"""How long a transaction waits for that of another process."""
WAL_BYTES = 8 << 20
"""A write-ahead log that an import has made longer than this is cut back."""
NETWORK_DISKS = {"nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "9p", "ceph", "lustre", "fuse.glusterfs", "afs"}
DISKS_WITHOUT_LOCKS = {"fuse.sshfs", "fuse.rclone", "fuse.s3fs", "fuse.gcsfuse", "davfs", "webdav"}
OPTIONS_WITHOUT_LOCKS = {"nolock", "nolocks", "locallocks", "nobrl", "local_lock=all", "local_lock=posix"}


class Database:
    """It holds no connection: each thread opens its own, for as long as it needs it."""

    def __init__(self, root: Path) -> None:
        """Creates nothing. A folder that can't be written, or whose disk has no locks, is only read."""
        self.root, self.path = root, root.absolute() / STORE
        kind, options = _disk_of(root)
        self._networked = kind in NETWORK_DISKS or "remote" in options or str(self.path).startswith("\\\\")
        self.refusal: str | None = None
        """Why nothing may be written here."""
        self._lockless = kind in DISKS_WITHOUT_LOCKS or (self._networked and bool(options & OPTIONS_WITHOUT_LOCKS))
        if self._lockless:
            self.refusal = f"its network disk ({kind}) does not share locks between machines, which corrupts SQLite"
        elif not os.access(root, os.W_OK) or (self.path.exists() and not os.access(self.path, os.W_OK)):
            self.refusal = "it is read-only"
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    @property
    def writable(self) -> bool:
        return not self.refusal or self._scratch is not None

    def prepare(self) -> None:
        """Creates the store, or checks the one that is there. A copy that was torn is set aside for a new one."""
        # With no locks, even a reader would spoil the shared memory of a store that another machine has open.
        usable = self.path.exists() and not (self._lockless and self._is_open()) and self._is_sound()
        if self.refusal and usable:
            return
        if self.refusal:  # The logs are imported into a store that lasts as long as this object.
            self._scratch = tempfile.TemporaryDirectory(prefix="foveate-history")
            self.path, self._networked = Path(self._scratch.name, STORE), False
        elif not usable:
            aside = f"{self.path}.damaged-{time.strftime('%Y%m%dT%H%M%S')}"
            for suffix in "-wal", "-shm", "-journal", "":
                with suppress(FileNotFoundError):
                    Path(f"{self.path}{suffix}").rename(aside + suffix)
        with self.explained(), closing(self.connect()) as db:
            if not db.execute("PRAGMA user_version").fetchone()[0]:
                schema = (files(__package__) / "schema.sql").read_text("utf-8")
                db.executescript(f"BEGIN; {schema} INSERT INTO home VALUES (''); PRAGMA user_version = {VERSION}; END")
            db.execute("UPDATE home SET identity = ?1 WHERE identity != ?1", (self._identity(),))
            # A write-ahead log needs memory that all its users share, and so one machine.
            db.execute(f"PRAGMA journal_mode = {'DELETE' if self._networked else 'WAL'}")

    def connect(self) -> Db:
        # To read a store that nobody has open, SQLite would create files beside it, unless it is called immutable.
        mode = "" if self.writable else "?mode=ro" if self._is_open() else "?immutable=1"
        # SQLite takes no host in a URI, so that of a Windows share becomes part of the path.
        uri = self.path.as_uri().replace("file://", "file:////", self.path.drive.startswith("\\"))
        with self.explained():
            db = sqlite3.connect(uri + mode, BUSY_S, isolation_level=None, check_same_thread=False, uri=True)
        return db

    @contextmanager
    def reading(self) -> Iterator[Db]:
        """All queries inside see the same moment. On a network disk they hold up the writer, so keep them short."""
        with self.explained(), closing(self.connect()) as db:
            db.execute("BEGIN")
            yield db

    @contextmanager
    def writing(self) -> Iterator[Db]:
        """A transaction that is on the disk when it ends. Raises OSError."""
        with closing(self.connect()) as db, self.transaction(db):
            yield db

    def connect_for_a_run(self) -> Db:
        """A run commits many times a second. After a power cut it may lack the last commits, but is never torn."""
        with self.explained():
            db = self.connect()
            db.execute(f"PRAGMA synchronous = {'FULL' if self._networked else 'NORMAL'}")
            db.execute(f"PRAGMA journal_size_limit = {WAL_BYTES}")
        return db

    @contextmanager
    def transaction(self, db: Db) -> Iterator[None]:
        with self.explained(), db:
            db.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turns a disk's failure into OSError, and a damaged store into UsageError."""
        try:
            yield
        except sqlite3.OperationalError as error:
            full = self.root.exists() and not shutil.disk_usage(self.root).free  # SQLite may call that an I/O error.
            raise OSError(*(errno.ENOSPC, os.strerror(errno.ENOSPC)) if full else (0, str(error))) from error
        except sqlite3.DatabaseError as error:
            if type(error) is not sqlite3.DatabaseError:
                raise
            raise UsageError(
                f"{self.path} is damaged ({error}). Restore it from a copy, or move it away: it is then made again"
                " from the logs."
            ) from None

    def _is_sound(self) -> bool:
        """A copy that was made while a run was writing may have pages of different moments."""
        with self.explained(), closing(self.connect()) as db:
            try:
                version = db.execute("PRAGMA user_version").fetchone()[0]
                if version > VERSION:
                    raise UsageError(f"{self.root} has a history of version {version}. Use the foveate that wrote it.")
                if not version:  # Its creation was cut short.
                    return not self.refusal
                torn = "SELECT 1 FROM home, runs WHERE identity != ? AND state = 'going'"
                if not db.execute(torn, (self._identity(),)).fetchone():
                    return True
                agree = "SELECT (SELECT total(count) FROM counts) = total(total) FROM tallies WHERE direction != ''"
                return db.execute("PRAGMA integrity_check(1)").fetchone() + db.execute(agree).fetchone() == ("ok", 1)
            except sqlite3.OperationalError:
                raise
            except sqlite3.DatabaseError:
                return False

    def _is_open(self) -> bool:
        return Path(f"{self.path}-wal").exists()

    def _identity(self) -> str:
        return ascii((self.path.stat().st_ino, str(self.path.resolve())))


def _disk_of(folder: Path) -> tuple[str, set[str]]:
    """The kind of file system that a folder lies on, and the options that it was mounted with."""
    place = folder.resolve()
    disks = [disk for disk in psutil.disk_partitions(all=True) if place.is_relative_to(disk.mountpoint)]
    disk = max(reversed(disks), key=lambda disk: len(disk.mountpoint), default=None)
    return (disk.fstype.lower(), set(disk.opts.split(","))) if disk else ("", set())
