"""What every command prints with. Users' text is never read as markup."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn
from rich.table import Table

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
errors = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def progress(title: str) -> Iterator[Callable[[float], None]]:
    """A bar on standard error. Call what it yields with the share done, from 0 to 1."""
    columns = (*Progress.get_default_columns()[:-1], TimeElapsedColumn())
    with Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task(title, total=1.0)
        yield lambda share: bar.update(task, completed=share)


def summary(title: str, rows: Mapping[str, object]) -> None:
    """The facts that end a command, one a line."""
    out.print(title, style="bold")
    width = max(map(len, rows), default=0)
    for name, value in rows.items():
        out.print(f"  {name:<{width}}  {f'{value:,}' if isinstance(value, int) else value}")


def table(*headings: str) -> Table:
    """An empty table in the command line's one style, for `out.print`."""
    return Table(*headings, box=None, header_style="bold")


def counted(counts: Mapping[str, int]) -> str:
    """Such as "12 growth, 3 mastered"."""
    return ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items())) or "none"
