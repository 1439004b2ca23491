"""The SQLite file of a study. Only the coordinator writes to it, a transaction at a time.

Format version 1 has the tables ``settings``, ``points`` and ``tasks``, with values as JSON.
Version 2 adds a checksum to each task, since SQLite notices damage only to its own structure, and
a table of ``notes``: the function's fingerprints, the settings' checksum, and a mark that tasks are
running in the coordinator's own process. A store of version 1 is read as it is, and is brought to
version 2 when a study resumes in it.
"""

import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from ..core.arguments import Array
from ..core.errors import InputError
from .fingerprint import Fingerprint
from .tasks import DIED, Outcome, Point, Settings, canonical, normalised

VERSION = 2
_APPLICATION = 0x4953474C  # "ISGL"
_BUSY_SECONDS = 60  # to wait for another coordinator's transaction
_VERSION_1 = [
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE points (id INTEGER PRIMARY KEY, parameters TEXT UNIQUE NOT NULL)",
    """CREATE TABLE tasks (
    point INTEGER NOT NULL REFERENCES points, instance INTEGER NOT NULL, result TEXT, error TEXT,
    PRIMARY KEY (point, instance)
) WITHOUT ROWID""",
    f"PRAGMA application_id = {_APPLICATION}",
    "PRAGMA user_version = 1",
]
_TO_VERSION_2 = [
    "ALTER TABLE tasks ADD COLUMN checksum INTEGER",
    "UPDATE tasks SET checksum = "
    "checksum((SELECT parameters FROM points WHERE id = point), instance, result, error)",
    "CREATE TABLE notes (kind TEXT NOT NULL, note TEXT NOT NULL, PRIMARY KEY (kind, note))",
    "PRAGMA user_version = 2",
]
_OF_POINT = "FROM tasks JOIN points ON point = id WHERE parameters = ? AND instance < ?"


class _Damage(Exception):
    """The file holds something that was never written to it."""


def _checksum(*cells: object) -> int:
    return zlib.crc32(ascii(cells).encode())


def _json_object(text: object) -> dict[str, object]:
    value = _json(text)
    if not isinstance(value, dict):
        raise _Damage(f"{text!r:.60} is not a record")
    return value


def _json(text: object) -> object:
    try:
        return json.loads(text)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise _Damage(f"{text!r:.60} is not JSON") from None


class Store:
    """An open store."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._db, self.path = connection, path
        connection.create_function("checksum", -1, _checksum, deterministic=True)

    def _first(self, query: str) -> object:
        """The first cell of a query's answer, or None."""
        row = self._db.execute(query).fetchone()
        return row[0] if row else None

    @property
    def _version(self) -> int:
        return self._db.execute("PRAGMA user_version").fetchone()[0]

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def create_if_empty(self) -> None:
        if self._first("SELECT 1 FROM sqlite_master"):
            return
        with self._transaction():
            if not self._first("SELECT 1 FROM sqlite_master"):  # another coordinator may be first
                for statement in _VERSION_1 + _TO_VERSION_2:
                    self._db.execute(statement)

    def require_known_format(self) -> None:
        if self._first("PRAGMA application_id") != _APPLICATION:
            raise InputError(f"{self.path} is not the store of an isinglass study")
        if self._version > VERSION:
            raise InputError(
                f"{self.path} has format version {self._version}, from a newer isinglass; upgrade"
            )

    def verify(self) -> None:
        """Read the whole store once, so that damage anywhere is found before any of it is used."""
        if (problem := self._first("PRAGMA integrity_check(1)")) != "ok":
            raise _Damage(" ".join(str(problem).split()))
        if self._first("SELECT 1 FROM tasks LEFT JOIN points ON point = id WHERE id IS NULL"):
            raise _Damage("a task has no point")
        self.points()
        self.fingerprints()
        settings = self.settings()
        if self._version < 2:
            self._verify_without_checksums()
            return
        if self._notes("settings") != ([self._settings_checksum()] if settings else []):
            raise _Damage("its settings fail their checksum")
        altered = self._first(
            "SELECT 'instance ' || instance || ' of ' || parameters "
            "FROM tasks JOIN points ON point = id "
            "WHERE checksum IS NOT checksum(parameters, instance, result, error)"
        )
        if altered:
            raise _Damage(f"{altered} fails its checksum")

    def _verify_without_checksums(self) -> None:
        tasks = self._db.execute("SELECT instance, result, error FROM tasks")
        for instance, result, error in tasks:
            if not isinstance(instance, int) or instance < 0:
                raise _Damage(f"a task has the index {instance!r:.60}")
            if result is not None or not isinstance(error, str):
                _json_object(result)

    def settings(self) -> Settings:
        rows = self._db.execute("SELECT name, value FROM settings")
        return {name: _json(value) for name, value in rows}

    def _settings_checksum(self) -> str:
        rows = self._db.execute("SELECT name, value FROM settings ORDER BY name")
        return str(_checksum(*rows))

    def _notes(self, kind: str) -> list[str]:
        if self._version < 2:
            return []
        rows = self._db.execute("SELECT note FROM notes WHERE kind = ? ORDER BY rowid", (kind,))
        return [note for (note,) in rows]

    def _add_note(self, kind: str, note: str) -> None:
        self._db.execute("INSERT OR IGNORE INTO notes VALUES (?, ?)", (kind, note))

    def fingerprints(self) -> list[Fingerprint]:
        """Those of the functions that were accepted as this study's, the earliest first."""
        try:
            return [Fingerprint(*json.loads(note)) for note in self._notes("fingerprint")]
        except (TypeError, ValueError):
            raise _Damage("its record of the function cannot be read") from None

    def accept(self, fingerprint: Fingerprint) -> None:
        with self._db:
            self._add_fingerprint(fingerprint)

    def _add_fingerprint(self, fingerprint: Fingerprint) -> None:
        note = json.dumps([fingerprint.python, fingerprint.code, fingerprint.values])
        self._add_note("fingerprint", note)

    def claim(self, settings: Settings, fingerprint: Fingerprint | None) -> bool:
        """Make a new store this study's own. Returns false if it already has a study."""
        with self._transaction():
            if self.settings():
                return False
            self._upgrade()
            rows = [(name, json.dumps(value)) for name, value in normalised(settings).items()]
            self._db.executemany("INSERT INTO settings VALUES (?, ?)", rows)
            self._add_note("settings", self._settings_checksum())
            if fingerprint:
                self._add_fingerprint(fingerprint)
        return True

    def _upgrade(self) -> None:
        if self._version < 2:
            for statement in _TO_VERSION_2:
                self._db.execute(statement)
            if self.settings():
                self._add_note("settings", self._settings_checksum())

    def add_points(self, points: list[Point]) -> None:
        with self._transaction():
            self._upgrade()
            keys = [(canonical(point),) for point in points]
            self._db.executemany("INSERT OR IGNORE INTO points (parameters) VALUES (?)", keys)

    @property
    def has_seen_a_death(self) -> bool:
        """Whether a task has killed a worker, or a coordinator died while it ran tasks itself."""
        killed = f"SELECT 1 FROM tasks WHERE error LIKE '{DIED}:%'"
        return bool(self._notes("running") or self._first(killed))

    def mark_running(self, is_running: bool) -> None:
        with self._db:
            if is_running:
                self._add_note("running", "in the coordinator")
            else:
                self._db.execute("DELETE FROM notes WHERE kind = 'running'")

    def points(self) -> list[Point]:
        rows = self._db.execute("SELECT parameters FROM points ORDER BY id")
        return [_json_object(parameters) for (parameters,) in rows]

    def extent(self) -> int:
        """One more than the largest index of an instance."""
        return self._db.execute("SELECT coalesce(max(instance) + 1, 0) FROM tasks").fetchone()[0]

    def missing(self, point: Point, instances: int, *, retry: bool) -> Array:
        """The instances that have yet to run; with ``retry``, the failed ones too."""
        query = f"SELECT instance {_OF_POINT}" + (" AND error IS NULL" if retry else "")
        rows = self._db.execute(query, (canonical(point), instances))
        absent = np.ones(instances, bool)
        absent[np.fromiter((instance for (instance,) in rows), int)] = False
        return np.flatnonzero(absent)

    def add(self, batches: list[tuple[Point, list[Outcome]]]) -> None:
        """A task has one row, so one that ran twice is not counted twice."""
        with self._db:
            for point, outcomes in batches:
                parameters = canonical(point)
                query = "SELECT id FROM points WHERE parameters = ?"
                (key,) = self._db.execute(query, (parameters,)).fetchone()
                rows = [(key, *outcome, _checksum(parameters, *outcome)) for outcome in outcomes]
                self._db.executemany("INSERT OR REPLACE INTO tasks VALUES (?, ?, ?, ?, ?)", rows)

    def outcomes(
        self, point: Point, instances: int, only_failed: bool = False
    ) -> Iterator[Outcome]:
        condition = " AND error IS NOT NULL" if only_failed else ""
        query = f"SELECT instance, result, error {_OF_POINT}{condition} ORDER BY instance"
        return map(Outcome._make, self._db.execute(query, (canonical(point), instances)))

    def result_names(self) -> list[str] | None:
        """What one finished task returned, or None if there is none."""
        result = self._first("SELECT result FROM tasks WHERE error IS NULL")
        return None if result is None else list(_json_object(result))

    def first_results(self, point: Point, count: int) -> list[Outcome]:
        query = (
            "SELECT instance, result, error FROM tasks JOIN points ON point = id "
            "WHERE parameters = ? AND error IS NULL ORDER BY instance LIMIT ?"
        )
        return list(map(Outcome._make, self._db.execute(query, (canonical(point), count))))


@contextmanager
def opened(path: Path, create: bool = False) -> Iterator[Store]:
    """The store at ``path``. Whatever goes wrong with it becomes an `InputError`."""
    if not create and not path.is_file():
        raise InputError(f"there is no store at {path}")
    try:
        with closing(sqlite3.connect(path, timeout=_BUSY_SECONDS)) as connection:
            store = Store(connection, path)
            if create:
                store.create_if_empty()
            store.require_known_format()
            yield store
    # SQLite's message about a garbled table can quote bytes that are not text.
    except (_Damage, UnicodeDecodeError, json.JSONDecodeError) as error:
        raise _damaged(path, error) from None
    except sqlite3.Error as error:
        code = (getattr(error, "sqlite_errorcode", None) or 0) & 0xFF  # without its refinement
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            raise InputError(
                f"cannot write the store {path}: {error}. What it held is intact; free some disk "
                "space, and run again to resume"
            ) from None
        if code in (0, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT):
            raise _damaged(path, error) from None
        raise InputError(f"cannot use {path} as a store: {error}") from None


def _damaged(path: Path, cause: Exception) -> InputError:
    return InputError(
        f"the store {path} is damaged: {cause}. Restore a copy of it, or use a new store"
    )
