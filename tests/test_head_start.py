"""Work that a second process begins."""

import subprocess
import time

import joblib
import pytest
from pandas.testing import assert_frame_equal

import survey_stats as ss
from survey_stats.core.head_start import head_start
from survey_stats.core.settings import using
from survey_stats.population.validation import CrossValidation


@pytest.fixture(autouse=True)
def two_workers():
    with joblib.parallel_config(n_jobs=2):
        yield


def first_results(work, count, folder):
    """Stop the process while it is busy with the task after these."""
    reached = folder / "reached"

    def until_stuck(number):
        if number == count:
            reached.touch()
            time.sleep(600)
        return work(number)

    with head_start(until_stuck, count + 1) as finished:
        deadline = time.monotonic() + 300
        while not reached.exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        return finished()


def test_it_has_its_callers_settings_and_what_it_prints_is_no_result(tmp_path):
    def work(number):
        print("working")
        return number, ss.settings.min_cell

    with using(3):
        assert first_results(work, 2, tmp_path) == [(0, 3), (1, 3)]


def test_a_validation_is_the_same_whoever_does_its_folds(tmp_path):
    example = ss.examples.preparedness()
    fit = ss.logit("prepared ~ informed", ss.fips(example.survey, areas=example.margins))
    counties = ss.Population.from_margins(example.margins, area="fips")
    work = CrossValidation.of(fit, counties, least=30, folds=3, seed=0, options={}, draws=50)
    done = first_results(work.without, 2, tmp_path)
    assert len(done) == 2
    shared, here = work.result(0.95, done=done), work.result(0.95)
    assert_frame_equal(shared.areas(), here.areas(), check_exact=True)


def test_an_interrupt_leaves_no_process(monkeypatch):
    started = []
    start = subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *x, **y: started.append(start(*x, **y)) or started[0]
    )
    with pytest.raises(KeyboardInterrupt), head_start(lambda _: time.sleep(600), 1):
        raise KeyboardInterrupt
    assert started[0].returncode is not None


def test_one_worker_means_no_second_process(monkeypatch):
    monkeypatch.delattr(subprocess, "Popen")
    with joblib.parallel_config(n_jobs=1), head_start(abs, 3) as finished:
        assert finished() == []
