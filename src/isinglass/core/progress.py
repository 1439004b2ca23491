"""Progress bars, for terminals and notebooks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from .errors import InputError

Reporter: TypeAlias = Callable[[str, float], object]
Progress: TypeAlias = bool | Reporter | None


@contextmanager
def reporter(progress: Progress) -> Iterator[Reporter | None]:
    """A function of (stage, fraction done): the user's own, or one that draws a bar."""
    if callable(progress) or not progress:
        yield progress if callable(progress) else None
        return
    if progress is not True:
        raise InputError(f"progress is {progress!r}; give True, False or a function")
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn()
    bar = bars.Progress(
        *columns,
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task("", total=1.0)

    def update(stage: str, fraction: float) -> None:
        bar.update(task, description=stage, completed=min(fraction, 0.99))

    if not console.is_jupyter:
        with bar:
            yield update
        return
    # Rich's live display needs ipywidgets in a notebook; a plain display handle does not.
    from IPython.display import display

    handle = display({"text/plain": ""}, raw=True, display_id=True)

    def redraw(stage: str, fraction: float) -> None:
        update(stage, fraction)
        handle.update(bar.make_tasks_table(bar.tasks))

    try:
        yield redraw
    finally:
        handle.update({"text/plain": ""}, raw=True)
