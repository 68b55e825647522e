"""The campaign file: its tables, its transactions, and SQLite's errors in plain words."""

import json
import os
import secrets
import sqlite3
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import product
from pathlib import Path
from typing import Any

from halfseen.bandits.campaign.clock import stamp
from halfseen.core.errors import InputError
from halfseen.core.storage import to_json

FORMAT = 2
_APPLICATION_ID = int.from_bytes(b"hfsn")
_SIGNATURE = b"SQLite format 3\0"
_WAIT_SECONDS = 60
# What reading a file raises when its tables hold what we never wrote.
_NONSENSE = (ValueError, TypeError, LookupError, AttributeError)

# Format 1. A new file is made in it, and then migrated like any other.
_TABLES = [
    "settings (value TEXT NOT NULL)",
    """arms (number INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, active INTEGER NOT NULL,
        cells TEXT NOT NULL, features TEXT NOT NULL, sign INTEGER NOT NULL)""",
    """decisions (ticket INTEGER PRIMARY KEY AUTOINCREMENT, arm INTEGER NOT NULL,
        probability REAL, asked_at TEXT NOT NULL, reward REAL, told_at TEXT)""",
    "history (after_ticket INTEGER NOT NULL, at TEXT NOT NULL, what TEXT NOT NULL, detail TEXT)",
    # Only a cache of what the other tables imply.
    "snapshot (slot INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, state BLOB NOT NULL)",
]
_TO_FORMAT_2 = [
    "ALTER TABLE decisions ADD COLUMN user TEXT",
    "ALTER TABLE decisions ADD COLUMN context TEXT",
    "CREATE INDEX by_user ON decisions (user) WHERE user NOTNULL",
    # Two more caches, which count only while the snapshot does.
    """CREATE TABLE tallies (period INTEGER, arm INTEGER, is_told INTEGER,
        n REAL, w REAL, ww REAL, wy REAL, wwy REAL, wwyy REAL,
        PRIMARY KEY (period, arm, is_told)) WITHOUT ROWID""",
    "CREATE TABLE model (slot INTEGER PRIMARY KEY, state BLOB NOT NULL)",
    "DELETE FROM snapshot",
    "PRAGMA user_version = 2",
]
_SETTINGS_OF_FORMAT_2: dict[str, Any] = {
    "goal": "earn",
    "control": None,
    "split": None,
    "window_seconds": None,
    "context": [],
}


class Store:
    """One connection, which threads may share and which no forked process inherits.

    SQLite remembers, for each file, the locks that the process holds. A child would inherit the
    memory but not the locks, and so lose its writes when the parent tidies up after itself. Every
    connection is therefore closed before a fork, and opened again by the next call.
    """

    def __init__(self, path: str | Path, flush: bool = True) -> None:
        self.path = Path(path)
        if not self.path.is_file():
            cause = "is not a file" if self.path.exists() else "doesn't exist"
            raise InputError(f"{path} {cause}. Start a campaign with `halfseen campaign new`.")
        self._address = f"{self.path.resolve().as_uri()}?mode=rw"
        self._flush, self.is_closed = flush, False
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._seen_version: int | None = None
        _STORES.add(self)

    @classmethod
    def open(cls, path: str | Path, flush: bool) -> "Store":
        store = cls(path, flush)
        try:
            with store.transaction() as db:
                application, version = value(db, "application_id"), value(db, "user_version")
            if application != _APPLICATION_ID:
                raise InputError(f"{path} is not a campaign file.")
            if version > FORMAT:
                raise InputError(
                    f"{path} has format {version}, and this halfseen reads up to {FORMAT}. "
                    "Upgrade halfseen."
                )
            if version < FORMAT:
                with store.transaction(write=True) as db, store.reading():
                    _migrate(db)
        except BaseException:
            store.close()
            raise
        return store

    @classmethod
    @contextmanager
    def creating(cls, path: str | Path) -> Iterator[sqlite3.Connection]:
        """A new file with empty tables, which is removed again unless the block ends well."""
        try:
            Path(path).touch(exist_ok=False)
        except FileExistsError:
            raise InputError(f"{path} exists already. Choose another name.") from None
        except OSError as error:
            raise InputError(f"Can't write {path}: {error.strerror}.") from error
        try:
            with closing(cls(path)) as store:
                with store.transaction(write=True) as db:
                    db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                    for table in _TABLES:
                        db.execute(f"CREATE TABLE {table}")
                    _migrate(db)
                    yield db
                with store._lock, store._explained():
                    store._connected().execute("PRAGMA journal_mode = WAL")
        except BaseException:
            Path(path).unlink()
            raise

    @contextmanager
    def transaction(
        self, write: bool = False, on_failure: Callable[[], None] = lambda: None
    ) -> Iterator[sqlite3.Connection]:
        """All or nothing, and on the disk before it returns. Writers take turns."""
        _STORES.check_process()
        with self._lock, self._explained():
            db = self._connected()
            try:
                db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield db
                db.execute("COMMIT")
            except BaseException:
                on_failure()
                db.rollback()
                raise

    def close(self) -> None:
        _STORES.check_process()
        with self._lock:
            self.is_closed = True
            self._disconnect()

    def was_changed(self, db: sqlite3.Connection) -> bool:
        """Whether anyone else may have written since this was last asked."""
        before, self._seen_version = self._seen_version, value(db, "data_version")
        return bool(before != self._seen_version)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Around code that reads the tables, and would stumble if they were edited wrongly."""
        try:
            yield
        except _NONSENSE as error:
            raise self.damaged(str(error).partition("\n")[0]) from error

    def damaged(self, cause: object) -> InputError:
        return InputError(f"{self.path} is damaged ({cause}). Correct that, or restore a copy.")

    def _connected(self) -> sqlite3.Connection:
        if self.is_closed:
            raise InputError(f"{self.path} was closed. Open it again.")
        if self._connection is None:
            self._connection = sqlite3.connect(
                self._address,
                uri=True,
                timeout=_WAIT_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )
            try:
                level = "FULL" if self._flush else "NORMAL"
                self._connection.execute(f"PRAGMA synchronous = {level}")
                # On macOS a plain fsync stops at the drive's cache.
                self._connection.execute("PRAGMA fullfsync = ON")
            except BaseException:
                self._disconnect()
                raise
        return self._connection

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
        self._connection = self._seen_version = None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.ProgrammingError as error:
            raise InputError(f"{self.path}: {error}") from error
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def _explain(self, error: sqlite3.Error) -> InputError:
        path, code = self.path, getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_NOTADB:
            return InputError(f"{path} is not a campaign file.")
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            cause, way_out = "the disk is full or failing", "Free some space"
        elif code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL):
            cause, way_out = "another program keeps it locked", "Close that program"
        elif code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM):
            cause, way_out = "it or its folder can't be written to", "Check permissions and space"
        else:
            return self.damaged(error)
        return InputError(
            f"Can't use {path}: {cause}. Nothing was changed. {way_out} and try again."
        )


class _OpenStores:
    """Every store of this process, so that none carries a connection across a fork."""

    def __init__(self) -> None:
        self._stores: weakref.WeakSet[Store] = weakref.WeakSet()
        self._held: list[Store] = []
        self._lock = threading.RLock()
        self._process = os.getpid()

    def add(self, store: Store) -> None:
        self.check_process()
        with self._lock:
            self._stores.add(store)

    def before_fork(self) -> None:
        """Wait for the calls that other threads have under way, and close every connection."""
        self.check_process()
        self._lock.acquire()
        for store in list(self._stores):
            store._lock.acquire()
            self._held.append(store)
            store._disconnect()

    def after_fork(self) -> None:
        while self._held:
            self._held.pop()._lock.release()
        self._process = os.getpid()
        self._lock.release()

    def check_process(self) -> None:
        """A server written in C may fork without telling Python. Then the child catches up."""
        if self._process != os.getpid():
            with self._lock:
                if self._process != os.getpid():
                    for store in list(self._stores):
                        store._lock = threading.RLock()
                        store._disconnect()
                    self._process = os.getpid()


_STORES = _OpenStores()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_STORES.before_fork,
        after_in_parent=_STORES.after_fork,
        after_in_child=_STORES.after_fork,
    )


def _migrate(db: sqlite3.Connection) -> None:
    if value(db, "user_version") == FORMAT:  # another process was first
        return
    for statement in _TO_FORMAT_2:
        db.execute(statement)
    for (text,) in db.execute("SELECT value FROM settings").fetchall():
        settings = json.loads(text) | _SETTINGS_OF_FORMAT_2 | {"salt": secrets.token_hex(16)}
        db.execute("UPDATE settings SET value = ?", [to_json(settings)])
    watch_edits(db)


def watch_edits(db: sqlite3.Connection) -> None:
    """Make any edit void the cached state, so that no policy believes a log that was corrected.

    REPLACE fires only the trigger on INSERT. Our own calls save the state again as they end.
    """
    for table, event in product(["decisions", "arms", "settings"], ["INSERT", "UPDATE", "DELETE"]):
        name = f"on_{event.lower()}" if table == "decisions" else f"on_{table}_{event.lower()}"
        db.execute(
            f"CREATE TRIGGER IF NOT EXISTS {name} AFTER {event} ON {table} "
            "BEGIN DELETE FROM snapshot; END"
        )


def value(db: sqlite3.Connection, pragma: str) -> Any:
    return db.execute(f"PRAGMA {pragma}").fetchone()[0]


def last_ticket(db: sqlite3.Connection) -> int:
    """The highest ticket ever issued, even if its row was removed by hand."""
    row = db.execute("SELECT seq FROM sqlite_sequence WHERE name = 'decisions'").fetchone()
    return int(row[0]) if row else 0


def check_log(db: sqlite3.Connection, arms: int, reward_range: tuple[float, float]) -> None:
    """Users may correct the log by hand, so name the ticket where that went wrong."""
    rules = {
        "arm": (f"typeof(arm) != 'integer' OR arm NOT BETWEEN 0 AND {arms - 1}"),
        "reward": "reward NOT BETWEEN :low AND :high",
        "probability": "probability NOT BETWEEN 0 AND 1.000001",
    }
    limits = dict(zip(["low", "high"], reward_range, strict=True))
    wrong = " OR ".join(rules.values())
    if db.execute(f"SELECT 1 FROM decisions WHERE {wrong} LIMIT 1", limits).fetchone():
        for column, rule in rules.items():
            query = f"SELECT ticket, {column} FROM decisions WHERE {rule} LIMIT 1"
            for ticket, cell in db.execute(query, limits):
                raise ValueError(
                    f"ticket {ticket} in the table decisions can't have the {column} {cell!r}"
                )


def first_record(db: sqlite3.Connection) -> Any:
    """How the campaign was created."""
    row = db.execute("SELECT detail FROM history WHERE what = 'created' LIMIT 1").fetchone()
    return json.loads(row[0]) if row else {}


def record(db: sqlite3.Connection, what: str, detail: object) -> None:
    """Add to the history of everything that is neither a decision nor a reward."""
    db.execute(
        "INSERT INTO history VALUES (?, ?, ?, ?)",
        (last_ticket(db), stamp(None), what, to_json(detail)),
    )


def is_database(path: Path) -> bool:
    """By its signature. No campaign may be open on it here: closing a file drops its locks."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_SIGNATURE)) == _SIGNATURE
