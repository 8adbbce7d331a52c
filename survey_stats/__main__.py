"""``python -m survey_stats``, for when the ``survey-stats`` script is not on the PATH."""

from survey_stats.cli import app

if __name__ == "__main__":
    app(prog_name="survey-stats")
