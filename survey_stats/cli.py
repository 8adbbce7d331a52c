"""The ``survey-stats`` command. Statistics load inside the commands, so ``--help`` is quick."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import survey_stats as ss
from survey_stats.core import files
from survey_stats.core.errors import SurveyStatsError

app = typer.Typer(
    help="From a survey file to county estimates and a report.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # They could print local variables, and so respondents' rows.
)

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY.toml", help="The study file.")]
DataDir = Annotated[
    Path | None, typer.Option(help="Where the study's paths start. By default, its own folder.")
]


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except SurveyStatsError as problem:
        typer.echo(f"Error: {problem}", err=True)
        raise typer.Exit(1) from None


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"survey-stats {ss.__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """From a survey file to county estimates and a report."""


@app.command()
def run(
    study: StudyFile,
    out: Annotated[
        Path | None, typer.Option(help="The output folder. By default, out/STUDY.")
    ] = None,
    data_dir: DataDir = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to send the work to.")
    ] = None,
) -> None:
    """Check a study, fit its models, write the results, and print the report's path."""
    from survey_stats.study.runner import run_study

    with _plain_errors(), ss.cluster(scheduler):
        folder = out or Path("out", study.stem)
        result = run_study(study, folder, data_dir=data_dir, say=partial(typer.echo, err=True))
    typer.echo(result.report.resolve())


@app.command()
def check(study: StudyFile, data_dir: DataDir = None) -> None:
    """Check a study against its data without fitting anything, and print the sample flow."""
    from survey_stats.report.flow import sample_flow
    from survey_stats.study.runner import check_study

    with _plain_errors():
        typer.echo(sample_flow(check_study(study, data_dir).survey))
    typer.echo(f"\n{study.name} is ready to run.")


@app.command()
def example(
    name: Annotated[
        str, typer.Argument(help="preparedness or intention (no data needed), nhs2023 or concern.")
    ],
    folder: Annotated[Path, typer.Option(help="Where to write it.")] = Path(),
) -> None:
    """Write an example study file, and print its path."""
    from survey_stats.study.examples import write_example

    with _plain_errors():
        typer.echo(write_example(name, folder))


@app.command()
def census(
    year: Annotated[int, typer.Option(help="The last year of the five-year estimates.")],
    out: Annotated[Path, typer.Option(help="The CSV file of margins to write.")],
    table: Annotated[
        list[str] | None,
        typer.Option(help="A table's code; repeat it for more. By default, all that are needed."),
    ] = None,
    geography: Annotated[str, typer.Option(help="county or tract.")] = "county",
    state: Annotated[list[str] | None, typer.Option(help="A state; repeat it for more.")] = None,
    refresh: Annotated[bool, typer.Option("--refresh", help="Fetch again what is cached.")] = False,
    url: Annotated[str | None, typer.Option(help="The address of a mirror of the API.")] = None,
) -> None:
    """Fetch margins from the Census API, with the key in CENSUS_API_KEY, and print their path."""
    from survey_stats.display.spreadsheet import csv_text

    given: dict[str, Any] = {"tables": table, "states": state, "url": url, "refresh": refresh}
    with _plain_errors():
        margins = ss.fetch_census(
            year, geography=geography, **{k: x for k, x in given.items() if x}
        )
        refusal = "exists, and holds something else. Move it, or choose another --out."
        typer.echo(files.write(out, csv_text(margins).encode(), lambda old: False, refusal))
