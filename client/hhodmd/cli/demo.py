"""The whole product at work on a bundled flame."""

import sys
from contextlib import nullcontext
from importlib.resources import as_file, files
from pathlib import Path
from shutil import which
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from hhodmd.cli import display
from hhodmd.cli.options import Json, Quiet
from hhodmd.cli.outputs import check_folder, write_folder
from hhodmd_store.defaults import KEY_FILE

_ABOUT = "A methane flame pulsed at 20 Hz: 15 variables of our OpenFOAM run, on a coarser grid."
Folder = Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="Where the results go.")]


def demo(
    out: Folder = Path("hhodmd-demo"),
    serve: Annotated[bool, typer.Option("--serve", help="Leave it open in the web view until Ctrl-C.")] = False,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="Default: any free one.", show_default=False)
    ] = 0,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Start a server, send it a bundled flame, and print what it finds."""
    check_folder(out)
    display.tell(_ABOUT)
    from hhodmd.client import Client
    from hhodmd.server import embedded
    from hhodmd_store.settings import Settings

    # What users drop into the web view must outlast the demo.
    home = nullcontext(out / "server") if serve else TemporaryDirectory(prefix="hhodmd-demo-")
    with home as data_dir:
        # Never the lab's database, broker or key, whatever the environment says.
        settings = Settings(data_dir=Path(data_dir), database_url=None, broker_url="memory://", api_key=None)
        with embedded(settings, port=port) as server, Client(server.url, server.key) as client:
            with as_file(files("hhodmd") / "demo_flame.npz") as flame:
                job = client.submit(flame, time_unit="s", label="demo flame", progress=not quiet)
            display.print_summary(job.summary(progress=not quiet), as_json=as_json)
            write_folder(job, out, "png", quiet=quiet)
            if serve:
                display.tell(f"Explore it at {server.signin_link(f'/jobs/{job.id}')}")
                display.tell(f"For curl and scripts, the API key is in {(out / 'server' / KEY_FILE).absolute()}.")
                display.tell("Press Ctrl-C to stop.")
                server.wait()
            else:
                display.tell(f"Open report.html there, or explore it in the web view with `{_command()} demo --serve`.")


def _command() -> str:
    """Return how to call this program again. `make demo` runs it from an environment that is not activated."""
    return "hhodmd" if which("hhodmd") else f"{sys.executable} -m hhodmd"
