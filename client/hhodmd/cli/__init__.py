"""The `hhodmd` command. Each subcommand imports what it needs when it runs, so that --help loads no numerics."""


def main() -> None:
    from hhodmd.cli.app import app
    from hhodmd.cli.failure import explained

    with explained():
        app(prog_name="hhodmd")
