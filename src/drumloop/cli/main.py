"""The `drumloop` command."""

import io
import sys
from typing import Annotated

import typer

import drumloop
from drumloop.cli import assessment, learning, live, monitor, simulation
from drumloop.errors import InputError, on_command_line

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for group in (simulation, assessment, learning, monitor, live):
    app.add_typer(group.commands)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"drumloop {drumloop.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Simulate, tune and monitor closed-loop process control with long dead times."""


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Exit status: 0 done, 1 done but a limit or verdict failed, 2 bad input."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console's code page may lack a letter of a tag's name
        sys.stdout.reconfigure(errors="backslashreplace")
    with on_command_line():
        try:
            app(arguments, prog_name="drumloop")
        except (InputError, OSError) as error:
            print(f"error: {error}", file=sys.stderr)
            sys.exit(2)
