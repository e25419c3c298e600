"""Progress bars and tables for a command's output."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn


@contextmanager
def show_progress_bar() -> Iterator[Callable[[float, str], None]]:
    """Yield `update_progress(fraction, activity)`. If stderr is not a terminal, print a line for each activity."""
    console = Console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task_id = progress.add_task("", total=1)

        def update_progress(fraction: float, activity: str) -> None:
            if not console.is_terminal and activity != progress.tasks[0].description:
                console.out(f"{activity}…")
            progress.update(task_id, completed=fraction, description=activity)

        yield update_progress


def format_table(rows: Sequence[Sequence[str]]) -> str:
    """Return `rows` as indented lines with left-aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        lines.append(("  " + "  ".join(cells)).rstrip())
    return "\n".join(lines)
