"""Each question's command, built from its settings when it is first asked for."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from functools import partial
from inspect import Parameter as Argument
from inspect import Signature
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from firearmstats.cli.options import LOCAL, SCREEN, Json, Output, Work
from firearmstats.cli.printing import run
from firearmstats.core.remedies import SPELLINGS
from firearmstats.core.settings import Kind, Setting
from firearmstats.questions import QUESTIONS, RESTRICTED, Question
from firearmstats.spelling import NAMES, PYTHON_ONLY, TWO_WORDS, as_keywords, negation

_TYPES: dict[Kind, Any] = {"file": Path, "files": list[Path], "text": str, "number": float, "integer": int}
_SYNTAX = {
    "columns": "Write ROLE=NAME, and repeat it for more roles.",
    "keys": "Write COLUMN=splits, COLUMN=shares or COLUMN=measure.",
    "where": "COLUMN=A,B keeps these values, and COLUMN!=A,B leaves them out. Repeat it for more columns.",
    "by": "Repeat it for more columns.",
}
_NEGATABLE = ("reposts",)


def _argument(setting: Setting, first: bool, group: Group | None) -> Argument:
    """Make a setting an option. The first is positional, unless it is where the output goes."""
    name = setting.name
    if first and setting.kind == "files":
        return Argument(
            name, Argument.VAR_POSITIONAL, annotation=Annotated[Path, Parameter("FILES", help=setting.help)]
        )
    type_: Any = bool if setting.kind == "flag" else _TYPES.get(setting.kind, list[str])
    type_ = Literal[setting.choices] if setting.choices else type_
    repeating = "Repeat it for more." if name in NAMES else "Repeat it, or separate values with commas."
    syntax = _SYNTAX.get(name, repeating * (setting.kind == "texts"))
    if name in TWO_WORDS:
        return Argument(
            name,
            Argument.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[tuple[str, str] | None, Parameter(help=setting.help, negative=())],
        )
    option = Parameter(
        name=SPELLINGS.get(name),
        help=f"{setting.help} {syntax}".strip(),
        # Cyclopts leaves an option out of the help if its group is given as None.
        group=group or "Parameters",
        negative=negation(name) if setting.default is True or name in _NEGATABLE else (),
        n_tokens=1 if setting.kind in ("files", "texts", "pairs", "filter") else None,
    )
    return Argument(
        name,
        Argument.POSITIONAL_OR_KEYWORD if first and name != "out" else Argument.KEYWORD_ONLY,
        default=Argument.empty if setting.required else setting.default,
        annotation=Annotated[type_ if setting.required or setting.default is not None else type_ | None, option],
    )


def _front_end_arguments(question: Question, names: set[str]) -> list[Argument]:
    """List the options that say how the result is shown and where the work is done."""
    keyword = partial(Argument, kind=Argument.KEYWORD_ONLY)
    arguments = []
    if "out" not in names:
        arguments.append(keyword("output", default=SCREEN, annotation=Output))
    elif not question.prints_path:
        arguments.append(keyword("json", default=False, annotation=Json))
    if "workers" in names and not question.command.startswith(RESTRICTED):
        arguments.append(keyword("work", default=LOCAL, annotation=Work))
    return arguments


def _fields(values: Iterable[Any]) -> dict[str, Any]:
    """Give the fields of `Output` and `Work`. A setting with the same name, such as `workers`, is taken from them."""
    return {name: own for value in values if isinstance(value, Output | Work) for name, own in asdict(value).items()}


def _answer(question: Question, typed: dict[str, Any]) -> None:
    """Call the question's function with what was typed, and show its answer."""
    from firearmstats.core.storage.writing import require_free

    output = typed.get("output", SCREEN)
    work = typed.get("work", LOCAL)
    if output.out is not None:
        require_free(output.out.expanduser(), ["report.html", "result.json"])
    if "json" in typed:
        output = replace(output, out=typed["out"] if question.reports else None, json=typed["json"])
    typed = {**_fields(typed.values()), **typed}
    values: dict[str, Any] = {}
    for setting in question.settings():
        # With no file, a question that has a default is asked of that.
        if setting.name in typed and (typed[setting.name] != () or setting.required):
            value = typed[setting.name]
            values |= {setting.name: None} if value is None else as_keywords(setting, value)
    if question.prints_path:
        print(f"Open {question.ask(values)} in a browser.")
    else:
        run(partial(question.ask, values), output, work)


def command_for(question: Question) -> Callable[..., None]:
    """Make the function from whose signature Cyclopts takes a command's options."""
    settings = question.settings()
    extra = _front_end_arguments(question, {setting.name for setting in settings})
    omitted = {*PYTHON_ONLY, *_fields(argument.default for argument in extra)}
    titles = dict.fromkeys(setting.group for setting in settings if setting.group)
    # The groups of `Output` and `Work` have the even keys.
    groups: dict[str | None, Group] = {title: Group(title, sort_key=2 * at + 1) for at, title in enumerate(titles)}
    own = [_argument(one, one is settings[0], groups.get(one.group)) for one in settings if one.name not in omitted]
    signature = Signature([*own, *extra])

    def command(*arguments: Any, **keywords: Any) -> None:
        bound = signature.bind(*arguments, **keywords)
        bound.apply_defaults()
        _answer(question, bound.arguments)

    command.__signature__ = signature  # type: ignore[attr-defined]
    command.__annotations__ = {name: argument.annotation for name, argument in signature.parameters.items()}
    command.__doc__ = question.summary
    return command


def __getattr__(name: str) -> Callable[..., None]:
    """Give the command of the function with this name, which is how Cyclopts loads one lazily."""
    for question in QUESTIONS:
        if question.function == name:
            return command_for(question)
    raise AttributeError(name)
