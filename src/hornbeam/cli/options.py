"""The options that several commands share. Nothing here may import NumPy: `--help` has to be quick."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


class AtLeast(click.ParamType):
    """Unlike click's own ranges, it adds nothing to the help."""

    name = "integer"

    def __init__(self, least: int) -> None:
        self._least = least

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        if not str(value).isdecimal() or int(value) < self._least:
            self.fail(f"give a whole number of at least {self._least}, not {value!r}.", param, ctx)
        return int(value)


class ReadingOption(click.Option):
    """A field of `ReadOptions`. A command receives them all as one mapping, `reading`."""


class Command(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        if names := [str(option.name) for option in self.params if isinstance(option, ReadingOption)]:
            ctx.params["reading"] = {name: ctx.params.pop(name) for name in names}
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, reads in (("Options", False), ("Reading the data (each is detected unless given)", True)):
            options = [
                option
                for option in self.get_params(ctx)
                if isinstance(option, click.Option) and isinstance(option, ReadingOption) == reads
            ]
            if entries := [entry for option in options if (entry := option.get_help_record(ctx))]:
                with formatter.section(title):
                    formatter.write_dl(entries)


def pairs(_: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    """NAME=VALUE arguments. A column's name may hold an equals sign, and so may a parameter's value."""
    for text in given:
        if "=" not in text:
            raise click.BadParameter(f"write it as {option.metavar}, not as {text!r}.")
    split = str.rsplit if isinstance(option, ReadingOption) else str.split
    return dict(split(text, "=", 1) for text in given)


def _reading(*names: str, **details: Any) -> Decorator:
    return click.option(*names, cls=ReadingOption, **details)


reading = together(
    _reading("--separator", metavar="CHARACTER", help="One character, or `tab` or `space`."),
    _reading("--encoding", metavar="NAME", help="Such as utf-8, gbk or windows-1252."),
    _reading("--header-row", type=AtLeast(0), metavar="N", help="The line of names; 0 for none."),
    _reading("--sheet", metavar="NAME", help="A workbook's sheet, by name or number."),
    _reading(
        "--gaps",
        multiple=True,
        metavar="TEXT",
        callback=lambda _, __, given: given or None,
        help="A text that means a missing value, in place of the usual ones. Repeatable.",
    ),
    _reading("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    _reading("--day-first/--month-first", default=None, help="How to read 01/02/2024."),
    _reading("--date-format", metavar="FORMAT", help="Such as %Y%m%d."),
    _reading(
        "--kind",
        "kinds",
        multiple=True,
        metavar="COLUMN=KIND",
        callback=pairs,
        help="number, category, date, datetime, time or duration. Repeatable.",
    ),
    _reading("--keep-total", is_flag=True, help="Keep a last row that is labelled as a total."),
)
reading_for_training = together(
    _reading("--ignore", multiple=True, metavar="COLUMNS", help="Leave columns out: a,b."),
    _reading("--keep", multiple=True, metavar="COLUMNS", help="Keep columns that look like identifiers."),
    _reading("--merge-case", is_flag=True, help="Join levels that differ only by case."),
    reading,
)

data = click.argument("data", nargs=-1, required=True)
model = click.argument("model_path", metavar="MODEL")
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON, for scripts.")
member = click.option("--member", type=AtLeast(0), metavar="N", help="Tree N of an ensemble, from 0.")
weights = click.option("--weights", metavar="COLUMN", help="The column that holds each row's weight.")
plot = click.option("--plot", metavar="FILE", help="Draw the tree to an .svg, .png or .pdf file.")
report = click.option("--report", metavar="FILE", help="Write a report as one HTML file.")
rules = click.option("--rules", is_flag=True, help="Print a rule for each leaf.")
target = together(
    click.option("-t", "--target", metavar="COLUMN", help="The column to predict. Default: the last."),
    click.option(
        "--task", type=click.Choice(["classify", "regress"]), help="Default: decided by the target's values."
    ),
)


def parameter(name: str, metavar: str, description: str) -> Decorator:
    """A flag of its own for a much-used estimator parameter: short for `--set name=VALUE`."""

    def record(context: click.Context, _: click.Parameter, value: str | None) -> None:
        if value is not None:
            context.meta.setdefault("parameters", {})[name] = value

    flag = "--" + name.replace("_", "-")
    return click.option(flag, metavar=metavar, help=description, expose_value=False, callback=record)
