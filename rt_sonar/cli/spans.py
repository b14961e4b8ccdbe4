"""Option values that are numbers joined by colons."""

import click

from rt_sonar.settings.parsing import span_of


class SpanOption(click.ParamType):  # type: ignore[type-arg]  # not generic in click 8.2
    """`SpanOption("LOW:HIGH")` turns `4:15` into `(4.0, 15.0)`."""

    name = "span"

    def __init__(self, form: str) -> None:
        self.form = form

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.form

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[float, ...]:
        try:
            return span_of(value, self.form)
        except ValueError as error:
            self.fail(f"{value!r}: {error}", param, ctx)


CHIRP = SpanOption("START_HZ:STOP_HZ:SECONDS")
