"""Calls to a gateway, and tables of what it answers."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from ctm_services.cli import console
from ctm_stream.errors import InputError, UnavailableError
from ctm_stream.formats.private_file import open_private

if TYPE_CHECKING:
    import httpx

Url = Annotated[
    str | None,
    typer.Option(envvar="CTM_URL", help="The gateway.", show_default="http://127.0.0.1:8000"),
]
Key = Annotated[str | None, typer.Option(envvar="CTM_API_KEY", help="Its API key.")]
REASON: ContextVar[str | None] = ContextVar("reason", default=None)
"""The running command's --reason, for the audit trail."""


class Remote(NamedTuple):
    url: str | None
    key: str | None

    @contextmanager
    def open(
        self, method: str, path: str, query: dict[str, Any] | None = None, **body: Any
    ) -> Iterator["httpx.Response"]:
        """A successful answer, still unread. Any other is raised with the gateway's reason."""
        import httpx

        if self.key is None:
            raise InputError("Give the service's API key with --key or CTM_API_KEY")
        url = self.url or f"http://127.0.0.1:{os.environ.get('CTM_PORT') or 8000}"
        headers = {b"Authorization": f"Bearer {self.key}".encode()}
        query = {"reason": REASON.get(), **(query or {})}
        given = {name: value for name, value in query.items() if value is not None}
        try:
            with (
                httpx.Client(base_url=url, headers=headers, timeout=600) as client,
                client.stream(method, path, params=given, **body) as reply,
            ):
                if not reply.is_success:
                    reply.read()
                    raise InputError(_reason(reply))
                yield reply
        except (httpx.TransportError, httpx.InvalidURL) as error:
            raise UnavailableError(
                f"No answer from {url} ({error}). Start `ctm-stream serve`, or give --url."
            ) from None

    def call(self, method: str, path: str, query: dict[str, Any] | None = None, **body: Any) -> Any:
        with self.open(method, path, query, **body) as reply:
            return reply.json() if reply.read() else None

    def download(self, path: str, query: dict[str, Any], out: Path | None) -> None:
        """Into a file that only its owner can read or, with None, to standard output."""
        # Nothing is written until all has come, so a broken connection leaves no half of a file.
        with tempfile.TemporaryFile() as whole:
            with self.open("GET", path, query) as reply:
                whole.writelines(reply.iter_bytes())
            whole.seek(0)
            if out is None:
                shutil.copyfileobj(whole, sys.stdout.buffer)
                return
            with open_private(out) as file:
                shutil.copyfileobj(whole, file)
            console.out.print(f"Wrote {whole.tell():,} bytes to {out}")

    def entries(self, path: str, field: str, query: dict[str, Any] | None = None) -> Iterator[Any]:
        """Those of every page."""
        page = {"next": None}
        while True:
            page = self.call("GET", path, {**(query or {}), "limit": 1000, "cursor": page["next"]})
            yield from page[field] or ()
            if page["next"] is None:
                return


def _reason(reply: "httpx.Response") -> str:
    try:
        return str(reply.json()["detail"])
    except (ValueError, KeyError, TypeError):
        return f"The gateway answered {reply.status_code}: {reply.text[:300]}"


def printable(value: object) -> str:
    """Senders' text must not reach the terminal as control codes."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


def show(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> None:
    table = console.table(*headings)
    table.columns[0].no_wrap = True
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*map(printable, row))
    console.out.print(table if table.row_count else empty)


def when(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"
