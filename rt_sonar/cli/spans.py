"""Option values that are numbers joined by colons."""

import math

import click


class Span(click.ParamType):  # type: ignore[type-arg]  # not generic in click 8.2
    """`Span("LOW:HIGH")` turns `4:15` into `(4.0, 15.0)`."""

    name = "span"

    def __init__(self, form: str) -> None:
        self.form = form

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.form

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[float, ...]:
        try:
            numbers = tuple(float(part) for part in value.split(":"))
        except ValueError:
            numbers = ()
        if len(numbers) != len(self.form.split(":")) or not all(map(math.isfinite, numbers)):
            self.fail(f"{value!r} must have the form {self.form}, in plain numbers", param, ctx)
        return numbers


CHIRP = Span("LOW_HZ:HIGH_HZ:SECONDS")
