"""Runs statements for front.go, which describes the messages, on the engine of a chdb-core wheel.

These wheels export no C interface that returns ClickHouse's own formats.
The arguments are the unpacked wheel, the configuration file and the data directory.
"""

import importlib
import sys
from contextlib import closing
from typing import Protocol


class Result(Protocol):
    def bytes(self) -> bytes: ...


class Connection(Protocol):
    def query(self, sql: str, output_format: str, /) -> Result: ...

    def close(self) -> None: ...


def run(connection: Connection, sql: str, output_format: str) -> tuple[bytes, bytes]:
    """Returns the status and the body of an answer."""
    try:
        return b"ok", connection.query(sql, output_format).bytes()
    except RuntimeError as error:
        return b"error", str(error).encode()


def main() -> None:
    wheel, config, data = sys.argv[1:]
    sys.path.insert(0, wheel)
    engine = importlib.import_module("chdb._chdb")

    def connect() -> Connection:
        connection: Connection = engine.connect(f"{data}?config-file={config}")
        return connection

    # The first connection keeps the engine running. Each message gets another, so that no setting outlasts it.
    with closing(connect()), open(3, "rb") as requests, open(4, "wb") as answers:
        while header := requests.readline():
            output_format, length = header.decode().split()
            sql = requests.read(int(length)).decode()
            with closing(connect()) as connection:
                status, body = run(connection, sql, output_format)
            answers.write(b"%s %d\n%s" % (status, len(body), body))
            answers.flush()


if __name__ == "__main__":
    main()
