"""The command line. Commands import what they need when they run, so that ``--help`` is quick."""

import gc
import logging
import os
import sys

import typer

from ..core.errors import InputError, NotConverged
from . import demo, files, fit, infer, minimize, studies, sync
from .commands import add_commands

_BAD_INPUT, _NOT_CONVERGED, _INTERRUPTED = 2, 3, 130  # the last is the shells' own for Ctrl-C

app = typer.Typer(
    help="Find checked samples, log Z, marginals, ground states and hidden signs of Ising models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
add_commands(app, infer.sample, infer.logz, infer.marginals, minimize.minimize)
add_commands(app, sync.sync, fit.fit, infer.check)
add_commands(app, files.generate, files.convert, studies.plot, demo.demo)
app.add_typer(studies.app, name="study")


def _show_version(wanted: bool) -> None:
    if wanted:
        from .. import __version__

        print(f"isinglass {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, help="Print the version."
    ),
) -> None:
    pass


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Not a StreamHandler, since a progress bar replaces sys.stderr while it shows.
        print(f"isinglass: {record.getMessage()}", file=sys.stderr)


def _failed(cause: Exception | str, status: int) -> int:
    print(f"isinglass: error: {cause}", file=sys.stderr)
    return status


def run(arguments: list[str]) -> int:
    """Run a command line, and return its exit status."""
    try:
        app(arguments, prog_name="isinglass")
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except NotConverged as error:
        return _failed(error, _NOT_CONVERGED)
    except InputError as error:
        return _failed(error, _BAD_INPUT)
    except MemoryError:
        return _failed("the input is too large for the memory that can be used", _BAD_INPUT)
    return 0


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the verbs use threads of their own
    gc.set_threshold(200_000)  # importing Numba makes many objects and little garbage
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    log = logging.getLogger("isinglass")
    log.addHandler(_Notes())
    log.setLevel(logging.INFO)
    status = run(sys.argv[1:])
    if status == _INTERRUPTED:  # a thread may be deep in a compiler, and nothing is left to save
        os._exit(status)
    gc.freeze()  # so that Numba's objects are not searched on the way out
    sys.exit(status)
