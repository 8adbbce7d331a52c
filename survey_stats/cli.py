"""The ``survey-stats`` command. Statistics load inside the commands, so ``--help`` is quick."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from survey_stats import __version__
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
        typer.echo(f"survey-stats {__version__}")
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
) -> None:
    """Check a study, fit its models, write the results, and print the report's path."""
    from survey_stats.study.runner import run_study

    with _plain_errors():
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
