"""Every subcommand, in the order of --help."""

from collections.abc import Callable
from typing import Annotated

import typer
from typer.models import CommandInfo, TyperInfo

from hhodmd.cli import demo, local, manage, operate, present, remote, settled
from hhodmd.cli.options import with_model_options
from hhodmd_engine.version import __version__

_PANELS: dict[str, list[Callable[..., None]]] = {
    "On this machine": [demo.demo, local.run, local.inspect, settled.settled],
    "On a server": [
        *(remote.submit, remote.upload, remote.status, remote.download),
        *(manage.jobs, manage.datasets, manage.cancel, manage.share, manage.delete),
    ],
    "From a result": [present.figure, present.export, present.transfer],
}

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def hhodmd(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """HODMD and hierarchical HODMD of CFD and combustion data. Try `hhodmd demo`."""


for panel, commands in _PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(with_model_options(command))
_operating: list[CommandInfo | TyperInfo] = [*operate.app.registered_commands, *operate.app.registered_groups]
for part in _operating:
    part.rich_help_panel = "Running a server"
app.add_typer(operate.app)
