"""rosbag2's sqlite3 files."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from roadseg_ros.io.bags.part import Message, Part, Topic
from roadseg_ros.io.bags.sqlite_pages import Pages

# In a damaged row, a column may hold a value of any type.
_TIME, _DATA = "CAST(ifnull(timestamp, 0) AS INTEGER)", "CAST(ifnull(data, '') AS BLOB)"


class SqlitePart(Part):
    """A .db3 file. SQLite reads a sound one; a damaged one is searched page by page."""

    def __init__(self, path: Path, report: Callable[[str], None]) -> None:
        super().__init__(path, report)
        self._pages = Pages(path)
        # After a power loss, the `resilient` preset leaves the newest messages in this file.
        log = path.with_name(f"{path.name}-wal")
        self._logged = log.is_file() and log.stat().st_size > 0
        self._topics = self._read_topics()
        self._cut = self._pages.cut_off and not self._logged
        if not self._cut:
            try:
                self._count_rows()
            except sqlite3.DatabaseError:
                self._cut = True
        if self._cut:
            self._take_count(self._salvage(self._topics))
            self._report_cut()

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        """A connection that writes nothing, not even the lock files beside the input."""
        options = "mode=ro&vfs=unix-none" if self._logged else "immutable=1"
        address = f"{self.path.absolute().as_uri()}?{options}"
        with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as database:
            database.text_factory = lambda text: text.decode(errors="replace")
            database.execute("PRAGMA locking_mode = EXCLUSIVE")  # keeps the log's index in memory
            database.execute("PRAGMA writable_schema = ON")  # opens a file that was cut short
            yield database

    def _read_topics(self) -> dict[int, Topic]:
        definitions, topics = {}, {}
        try:
            with self._connect() as database:
                with suppress(sqlite3.DatabaseError):  # Humble records no definitions
                    query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
                    definitions = dict(database.execute(f"{query} WHERE encoding = 'ros2msg'"))
                query = "SELECT id, name, type, serialization_format FROM topics"
                for key, *texts in database.execute(query):
                    if not all(isinstance(text, str) for text in texts):
                        raise sqlite3.DatabaseError("a row is torn")
                    name, kind, encoding = texts
                    topics[key] = Topic.recorded(name, kind, encoding, definitions.get(kind, ""))
        except sqlite3.DatabaseError as error:
            if not topics:
                raise ValueError(f"its list of topics is lost ({error})") from error
            self._report("has lost a part of its list of topics")
        return topics

    def _count_rows(self) -> None:
        with self._connect() as database:
            query = f"SELECT topic_id, count(*), min({_TIME}) FROM messages GROUP BY topic_id"
            rows = [row for row in database.execute(query) if row[0] in self._topics]
        for key, number, _ in rows:
            self.counts[self._topics[key]] += number
        self.start_ns = min((start_ns for _, _, start_ns in rows), default=0)

    def messages(self, topics: Collection[Topic]) -> Iterator[Message]:
        wanted = [key for key, topic in self._topics.items() if topic in topics]
        last_ns = -1
        if not self._cut:
            query = (
                f"SELECT topic_id, {_TIME}, {_DATA} FROM messages "
                f"WHERE topic_id IN ({','.join('?' * len(wanted))}) ORDER BY timestamp"
            )
            try:
                with self._connect() as database:
                    for key, last_ns, data in database.execute(query, wanted):
                        yield Message(self._topics[key], last_ns, data)
                return
            except sqlite3.DatabaseError:
                self._report("has damaged pages, whose messages are lost")
        yield from (message for message in self._salvage(wanted) if message.time_ns > last_ns)

    def _salvage(self, wanted: Collection[int]) -> Iterator[Message]:
        for key, time_ns, data in self._pages.rows(wanted):
            yield Message(self._topics[key], time_ns, data)
