import re
import subprocess

import numpy as np
import pytest

import survey_stats as ss


def summary(southwest, **options):
    report = ss.Report("T", {}, southwest[1], sections=["summary"], wording="ready", **options)
    return "\n".join(report.document.sections[0].blocks)


def numbers(pattern, text):
    return [float(x.replace(",", "").replace("−", "-")) for x in re.search(pattern, text).groups()]


def test_the_sentences_give_the_figures_of_the_draws(southwest):
    estimates, text = southwest[1], summary(southwest)
    draws, adults = estimates.draws, estimates.population.totals
    lacking = (1 - draws) @ adults
    share = np.array([lacking.mean(), *lacking.quantile([0.025, 0.975])]) / adults.sum()
    said = numbers(
        r"estimated (\d+)% \(95% interval (\d+)% to (\d+)%\) of adults are not ready", text
    )
    assert said == pytest.approx(100 * share, abs=0.5)
    assert numbers(r"That is ([\d.]+) million adults", text) == pytest.approx(
        [lacking.mean() / 1e6], abs=0.005
    )

    chances = (draws.rank(axis=1) <= 5).mean()
    first = re.escape(estimates.population.names[chances.idxmax()])
    assert numbers(rf"5 lowest of 48:\n{first}: .* chance (\d+)%", text) == pytest.approx(
        [100 * chances.max()], abs=0.5
    )

    gained = (estimates.scenario("All").draws - draws) @ adults
    points, people = numbers(
        r"to 100% goes with a change of (\S+) points .* about ([\d,]+) (?:fewer|more)", text
    )
    assert points == pytest.approx(100 * gained.mean() / adults.sum(), abs=0.05)
    assert people == pytest.approx(abs(gained.mean()), rel=0.005)
    assert ("fewer adults" in text) == (gained.mean() > 0)
    assert "28 of the 48 counties" in text and "not been tested" in text


def test_where_a_high_share_is_the_need_the_other_end_is_named(southwest):
    text, estimates = summary(southwest, need="high"), southwest[1]
    highest = (estimates.draws.rank(axis=1, ascending=False) <= 5).mean().idxmax()
    assert f"5 highest of 48:\n{estimates.population.names[highest]}:" in text
    assert "of adults are ready. That is" in text


def test_a_validation_that_fails_says_so(southwest):
    fit, estimates = southwest
    overconfident = ss.validate(fit, estimates.population, least=20, folds=2, area_sd=0, level=0.5)
    text = summary(southwest, validation=overconfident)
    error = overconfident.by_size().rmse_net[0]
    assert f"missed by {100 * error:.1f} points" in text and "intervals to be too narrow" in text
    assert ("no better than one figure" in text) == (overconfident.tidy().log_score[0] <= 0)


def test_the_sentences_name_the_subgroup_and_the_scenario(southwest):
    fit, estimates = southwest
    text = summary((fit, estimates.subgroup(True).scenario("All")))
    assert "of adults with “flag: Yes” are not ready under the scenario “All”." in text
    assert "association" in text


def test_an_assumed_variation_is_called_assumed(southwest):
    fit, estimates = southwest
    text = summary((fit, ss.simulate(fit, estimates.population, area_sd=0.3, draws=50)))
    assert "How much counties differ is assumed" in text


@pytest.mark.parametrize("scenarios", [1, 12])
def test_a_brief_is_one_page(southwest, program, tmp_path, scenarios):
    fit, estimates = southwest
    plans = {f"Plan {i}, {'at length ' * 12}": {"flag": i / 20} for i in range(scenarios)}
    estimates = ss.simulate(fit, estimates.population, scenarios=plans, by="flag", draws=50)
    report = ss.Report("T", {}, estimates, notes="Terms of use. " * 30)
    path = report.brief("Doña Ana").save(tmp_path / "brief.pdf")
    text = subprocess.check_output([program("pdftotext"), path, "-"]).decode()
    assert text.count("\f") == 1 and text.startswith("Doña Ana, New Mexico")
    assert "Plan 0" in text and "by subgroup" in text
    assert ("The report has all the scenarios" in text) == (scenarios > 1)


def test_a_result_in_the_wrong_place_is_named(southwest):
    with pytest.raises(ss.SurveyStatsError, match=r"estimates must come from ss\.simulate"):
        ss.Report("T", {}, southwest[0])
