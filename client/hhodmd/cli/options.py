"""Options made from pydantic models, so that a new field is a new option."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, nullcontext
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic import BaseModel, ConfigDict, Field, PrivateAttr

from hhodmd.cli import repeat
from hhodmd.cli.values import parse, read_spec_file
from hhodmd_engine.schema.description import Description
from hhodmd_engine.schema.errors import SpecError, suggestion, validated
from hhodmd_engine.schema.spec import SHORTEST_WINDOW, Spec
from hhodmd_engine.schema.typed import Option, options_of

if TYPE_CHECKING:
    from hhodmd.client import Client

Json = Annotated[bool, typer.Option("--json", help="Print a JSON document, and nothing else, on standard output.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress.")]
Timeout = Annotated[
    float | None, typer.Option(min=0, metavar="SECONDS", help="Stop waiting after this long; the job goes on.")
]
JobId = Annotated[str, typer.Argument(metavar="JOB", help="A job's id.")]

_PANELS: dict[type[BaseModel], str] = {Description: "Reading the data", Spec: "Analysis"}
_SPEC_FILE = Annotated[
    Path | None,
    typer.Option(
        "--spec",
        metavar="FILE",
        help="Options as JSON or TOML, or a summary.json to repeat; the command line overrides them.",
    ),
]


class Server(BaseModel):
    """These options choose the server. The key is not one, since other users of a machine can read command lines."""

    model_config = ConfigDict(allow_inf_nan=False)

    url: str | None = Field(None, description="Default: HHODMD_URL, or your local server. The key is HHODMD_API_KEY.")
    retry_for: float | None = Field(
        None, ge=0, description="Seconds to retry through an outage (default 60, or 2 until the server first answers)."
    )
    _clients: ExitStack = PrivateAttr(default_factory=ExitStack)

    def client(self) -> "Client":
        from hhodmd.client import Client

        return self._clients.enter_context(Client(self.url, retry_for=self.retry_for))

    def close(self) -> None:
        self._clients.close()


def with_model_options(command: Callable[..., None]) -> Callable[..., None]:
    """Return the command with each parameter that is a model replaced by an option for each of its fields."""
    own = list(inspect.signature(command).parameters.values())
    models = {each.name: each.annotation for each in own if isinstance(each.annotation, type(BaseModel))}
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in own if each.name not in models]
    if Description in models.values():
        parameters.append(_parameter("spec_file", _SPEC_FILE))
    parameters += [parameter for model in models.values() for parameter in _parameters(model)]

    @wraps(command)
    def expanded(spec_file: Path | None = None, **given: Any) -> None:
        typed: dict[type[BaseModel], dict[str, Any]] = {model: _take(model, given) for model in models.values()}
        data = given.get("file") or given.get("source", "")
        from_file = _file_options(spec_file, typed[Description], data) if spec_file else {}
        built = {name: validated(model, from_file.get(model, {}) | typed[model]) for name, model in models.items()}
        server = built.get("server")
        with closing(server) if isinstance(server, Server) else nullcontext():
            command(**given, **built)

    expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = {each.name: each.annotation for each in parameters}
    return expanded


def given_fields(model: BaseModel) -> dict[str, Any]:
    return {name: getattr(model, name) for name in model.model_fields_set}


def _parameter(name: str, annotation: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _parameters(model: type[BaseModel]) -> Iterator[inspect.Parameter]:
    panel = _PANELS.get(model, model.__name__.removesuffix("Options"))
    option = partial(typer.Option, rich_help_panel=panel)
    # Switches have a panel of their own, since their two names would squeeze the others.
    switch = partial(typer.Option, metavar="", rich_help_panel=f"{panel}: on or off")
    for name, form in options_of(model).items():
        flag, about = _flag(name), _help(model, form)
        if form.is_flag:
            yield _parameter(name, Annotated[bool | None, switch(f"{flag}/--no-{flag[2:]}", help=about)])
        else:
            yield _parameter(name, Annotated[list[str] | None, option(flag, metavar=_metavar(form), help=about)])
        if length := _window_option(form):
            about = f"{flag}, over windows of so many snapshots."
            window = option(_flag(length), min=SHORTEST_WINDOW, metavar="N", help=about)
            yield _parameter(length, Annotated[int | None, window])
        if one := _singular(form):
            about = f"One of {flag}, which may hold commas; repeat it."
            yield _parameter(one, Annotated[list[str] | None, option(_flag(one), metavar="TEXT", help=about)])


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _metavar(form: Option) -> str:
    if form.is_slice:
        return "START:STOP"
    if form.item is not None:
        return _metavar(form.item) + ",.." * (form.item.item is None)
    words = [word for kind, word in (("integer", "N"), ("number", "X")) if kind in form.types]
    return "|".join([*words, *form.choices]) if len(form.choices) < 3 and (words or form.choices) else "TEXT"


def _singular(form: Option) -> str | None:
    return form.name[:-1] if form.item is not None and form.item.is_text and form.name.endswith("s") else None


def _window_option(form: Option) -> str | None:
    """Return the name of the extra option that takes a flag's window length, if its field also accepts a number."""
    return f"{form.name}_window" if form.is_flag and "integer" in form.types else None


def _help(model: type[BaseModel], form: Option) -> str:
    field = model.model_fields[form.name]
    choices = f" One of {', '.join(form.choices)}." if len(form.choices) > 2 else ""
    usual = ("on" if field.default else "off") if form.is_flag else field.default
    default = "" if field.default is None else f" Default: {usual}."
    about = field.description or ""
    if length := _window_option(form):
        about = about.replace(" of so many snapshots; true chooses how many", f", whose length {_flag(length)} can set")
    return f"{about}{choices}{default}".replace("[", r"\[")


def _take(model: type[BaseModel], given: dict[str, Any]) -> dict[str, Any]:
    """Remove the model's options from `given`, and return their values."""
    options = {}
    for name, form in options_of(model).items():
        if (value := given.pop(name)) is not None:
            options[name] = value if form.is_flag else parse(form, value, Path())
        if (length := _window_option(form)) and (count := given.pop(length)) is not None:
            if value is False:
                raise SpecError(f"--no-{name} and {_flag(length)} contradict each other. Give one of them.", name)
            options[name] = count
        if (one := _singular(form)) and (each := given.pop(one)):
            if name in options:
                raise SpecError(
                    f"Both {_flag(name)} and {_flag(one)} were given, so the order is in doubt. Use one.", name
                )
            options[name] = each
    return options


def _file_options(path: Path, described: dict[str, Any], data: str | Path) -> dict[type[BaseModel], dict[str, Any]]:
    """Read each model's options from a spec file or a summary.

    Text is parsed as on the command line, so that TOML can say none.
    """
    if repeat.is_summary(document := read_spec_file(path)):
        return {Description: repeat.reading_options(document, described, data), Spec: repeat.spec_options(document)}
    owners = {name: model for model in _PANELS for name in options_of(model)}
    options: dict[type[BaseModel], dict[str, Any]] = {model: {} for model in _PANELS}
    for key, value in document.items():
        if (name := key.replace("-", "_")) not in owners:
            raise SpecError(f"{path.name} has the unknown option {key!r}. {suggestion(name, list(owners))}", "spec")
        model = owners[name]
        options[model][name] = parse(options_of(model)[name], [value], path.parent) if isinstance(value, str) else value
    return options
