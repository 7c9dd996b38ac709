"""The entry point: parses the command line, runs the command, and sets the exit code."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from importlib import import_module

from cyclopts import App, CycloptsError, Parameter

from forreal._utils import files, progress
from forreal.cli.terminal import TerminalListener, print_to_stderr, restore_cursor
from forreal.errors import InputError, use_option_style
from forreal.version import __version__

EXIT_BAD_INPUT = 2
EXIT_INTERRUPTED = 130  # 128 + SIGINT
EXIT_BROKEN_PIPE = 141  # 128 + SIGPIPE
POLL_INTERVAL_SECONDS = 0.2

# Maps each command to the module of `forreal.cli` that defines a function of the same name.
COMMANDS: dict[str, str] = {
    "audit": "audit",
    "demo": "audit",
    "inspect": "inspect",
    "fit": "models",
    "predict": "models",
    "evaluate": "models",
    "order": "order",
    "difficulty": "difficulty",
    "plan": "difficulty",
    "curves": "curves",
    "check": "check",
    "twin": "check",
    "landscape": "check",
    "simulate": "simulate",
    "race": "simulate",
    "scenario": "simulate",
    "next": "next_order",
    "reproduce-ordering": "reproduce_ordering",
    "reproduce-bkt": "reproduce_bkt",
}


def build_app() -> App:
    app = App(
        name="forreal",
        help="Is what your student logs say for real? Start with `forreal audit LOG`.",
        version=__version__,
        default_parameter=Parameter(negative=""),
    )
    reproduce_app = App(
        name="reproduce",
        help="Rerun a paper: its tables, its figures and a test of each claim.",
        sort_key=len(COMMANDS),
    )
    app.command(reproduce_app)
    for index, (name, module) in enumerate(COMMANDS.items()):
        command = getattr(import_module(f"forreal.cli.{module}"), name.replace("-", "_"))
        parent = reproduce_app if name.startswith("reproduce-") else app
        parent.command(command, name=name.removeprefix("reproduce-"), sort_key=index)
    return app


def run_command_line(arguments: list[str]) -> int:
    """Run one command line, and return its exit code."""
    listener = TerminalListener()
    progress.listeners.append(listener)
    try:
        command, bound_arguments, _ = build_app().parse_args(
            arguments, print_error=False, exit_on_error=False
        )
        with use_option_style("flag"):
            command(*bound_arguments.args, **bound_arguments.kwargs)
        sys.stdout.flush()
    except CycloptsError as error:
        error.verbose = False
        print_to_stderr(f"forreal: {' '.join(str(error).split())} See --help.")
        return EXIT_BAD_INPUT
    except InputError as error:
        print_to_stderr(f"forreal: {error}")
        return EXIT_BAD_INPUT
    except BrokenPipeError:
        # Redirect stdout, or the flush at interpreter exit would raise again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_BROKEN_PIPE
    finally:
        progress.listeners.remove(listener)
    return 0


def main() -> None:
    # BLAS is only used single-threaded, and numpy imports faster without its thread pool.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # Compiled kernels do not check for signals, so the command runs in a worker thread and the
    # main thread stays free to handle SIGINT.
    try:
        future = ThreadPoolExecutor(1).submit(run_command_line, sys.argv[1:])
        while not future.done():
            wait([future], timeout=POLL_INTERVAL_SECONDS)
    except KeyboardInterrupt:
        files.remove_temporary_files()
        restore_cursor()
        print_to_stderr("forreal: interrupted.")
        os._exit(EXIT_INTERRUPTED)
    sys.exit(future.result())
