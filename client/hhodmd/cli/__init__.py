"""The `hhodmd` command."""


def main() -> None:
    from hhodmd.cli import operate
    from hhodmd.cli.failure import explained

    with explained():
        operate.app(prog_name="hhodmd")
