"""The SQLite file of a study. Only the coordinator writes to it, a transaction at a time."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..core.arguments import Array
from ..core.errors import InputError
from .tasks import Outcome, Point, canonical

VERSION = 1
_APPLICATION = 0x4953474C  # "ISGL"
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS points (id INTEGER PRIMARY KEY, parameters TEXT UNIQUE NOT NULL);
CREATE TABLE IF NOT EXISTS tasks (
    point INTEGER NOT NULL REFERENCES points, instance INTEGER NOT NULL, result TEXT, error TEXT,
    PRIMARY KEY (point, instance)
) WITHOUT ROWID;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {VERSION};
COMMIT;
"""
_OF_POINT = "FROM tasks JOIN points ON point = id WHERE parameters = ? AND instance < ?"


class Store:
    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._db, self.path = connection, path

    def settings(self) -> dict[str, Any]:
        return {
            name: json.loads(value) for name, value in self._db.execute("SELECT * FROM settings")
        }

    def adopt(self, settings: dict[str, Any], points: list[Point]) -> None:
        """Record the settings, or refuse if they are not the store's own; then add the points."""
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            stored, wanted = self.settings(), json.loads(canonical(settings))
            differing = [name for name in stored | wanted if stored.get(name) != wanted.get(name)]
            if stored and differing:
                name = min(differing, key="code".__eq__)  # any other says more
                cause = f"its {name} is {stored.get(name)!r}, not {wanted.get(name)!r}"
                cause = "the function's code has changed" if differing == ["code"] else cause
                raise InputError(
                    f"{self.path} holds a study with different settings: {cause}; use a new store"
                )
            rows = [(name, json.dumps(value)) for name, value in wanted.items()]
            self._db.executemany("INSERT OR IGNORE INTO settings VALUES (?, ?)", rows)
            keys = [(canonical(point),) for point in points]
            self._db.executemany("INSERT OR IGNORE INTO points (parameters) VALUES (?)", keys)

    def points(self) -> list[Point]:
        return [
            json.loads(key)
            for (key,) in self._db.execute("SELECT parameters FROM points ORDER BY id")
        ]

    def extent(self) -> int:
        return self._db.execute("SELECT coalesce(max(instance) + 1, 0) FROM tasks").fetchone()[0]

    def missing(self, point: Point, instances: int, retry: bool) -> Array:
        query = f"SELECT instance {_OF_POINT}" + " AND error IS NULL" * retry
        absent = np.ones(instances, bool)
        absent[
            np.fromiter((k for (k,) in self._db.execute(query, (canonical(point), instances))), int)
        ] = False
        return np.flatnonzero(absent)

    def add(self, batches: list[tuple[Point, list[Outcome]]]) -> None:
        """A task has one row, so one that ran twice is not counted twice."""
        with self._db:
            for point, outcomes in batches:
                (key,) = self._db.execute(
                    "SELECT id FROM points WHERE parameters = ?", (canonical(point),)
                ).fetchone()
                self._db.executemany(
                    f"INSERT OR REPLACE INTO tasks VALUES ({key}, ?, ?, ?)", outcomes
                )

    def outcomes(self, point: Point, instances: int) -> Iterator[Outcome]:
        query = f"SELECT instance, result, error {_OF_POINT} ORDER BY instance"
        return map(Outcome._make, self._db.execute(query, (canonical(point), instances)))


@contextmanager
def opened(path: Path, create: bool = False) -> Iterator[Store]:
    if not create and not path.is_file():
        raise InputError(f"there is no store at {path}")
    try:
        with closing(sqlite3.connect(path, timeout=60)) as db:
            application, version = (
                db.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("application_id", "user_version")
            )
            if create and not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                db.executescript(_SCHEMA)
            elif application != _APPLICATION:
                raise InputError(f"{path} is not the store of an isinglass study")
            elif version > VERSION:
                raise InputError(
                    f"{path} has format version {version}, from a newer isinglass; upgrade"
                )
            yield Store(db, path)
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", 0) & 255 in (
            sqlite3.SQLITE_FULL,
            sqlite3.SQLITE_IOERR,
        ):
            raise InputError(
                f"cannot write the store {path}: {error}. What it held is intact; free some disk "
                "space, and run again to resume"
            ) from None
        raise InputError(f"cannot use {path} as a store: {error}") from None
