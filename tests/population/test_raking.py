import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survey_stats as ss
from survey_stats.core.errors import PopulationError


def population(**variables):
    rows = [("A", name, *pair) for name, counts in variables.items() for pair in counts.items()]
    margins = pd.DataFrame(rows, columns=["town", "variable", "level", "count"])
    return ss.Population.from_margins(margins, area="town")


def seed(counts):
    return pd.DataFrame([pair for pair, n in counts.items() for _ in range(n)], columns=["a", "b"])


def crossed(areas):
    return areas.joint(["a", "b"]).pivot(index="a", columns="b", values="share")


LINKED = {("p", "x"): 40_000, ("p", "y"): 10_000, ("q", "x"): 10_000, ("q", "y"): 40_000}


def test_raking_meets_the_margins_and_keeps_the_odds_ratio():
    table = crossed(population(a={"p": 3, "q": 7}, b={"x": 90, "y": 10}).with_seed(seed(LINKED)))
    assert_allclose([*table.sum(axis=1), *table.sum()], [0.3, 0.7, 0.9, 0.1], atol=1e-7)
    least_shrunk = (0.98 * 0.4 + 0.02 / 4) / (0.98 * 0.1 + 0.02 / 4)
    assert table.x.p * table.y.q / table.x.q / table.y.p == pytest.approx(least_shrunk**2)


def test_zeros_in_the_margins_and_levels_without_respondents():
    rows = seed({("p", "x"): 50, ("q", "y"): 50})
    table = crossed(population(a={"p": 1, "q": 0, "r": 1}, b={"x": 0, "y": 2}).with_seed(rows))
    assert table.y.to_dict() == pytest.approx({"p": 0.5, "r": 0.5})


def test_a_seed_in_other_words_is_refused():
    areas = population(a={"p": 1, "Q level": 1}, b={"x": 1, "y": 1}).with_seed(seed(LINKED))
    with pytest.raises(
        PopulationError, match=r"microdata: 'q'\. Only in the population: 'Q level'"
    ):
        crossed(areas)


def test_the_survey_is_the_seed_by_default():
    rows = seed({pair: n // 100 for pair, n in LINKED.items()})
    rows["y"] = np.random.default_rng(1).random(1000) < 0.1 + 0.8 * (rows.a + rows.b == "px")
    fit, areas = ss.logit("y ~ a * b", rows), population(a={"p": 1, "q": 1}, b={"x": 1, "y": 1})
    raked, apart = (ss.simulate(fit, areas, area_sd=0, rake=x)["A"].mean() for x in (True, False))
    assert raked == pytest.approx(rows.y.mean(), abs=0.01)
    assert apart == pytest.approx(rows.groupby(["a", "b"]).y.mean().mean(), abs=0.01)


def test_raking_recovers_real_joint_distributions_better_than_independence(shared):
    """NIST's excerpt of ACS microdata. Each area's seed is 2,000 people from the other areas."""
    people = ss.read(shared / "data/census/pums_excerpt_2019.csv", missing=["N"])
    people = people.query("AGEP >= 18").dropna(subset=["EDU", "PINCP_DECILE"])
    people = people.assign(
        age=np.digitize(people.AGEP, [30, 45, 65]),
        education=np.digitize(people.EDU, [5, 6, 9]),
        income=people.PINCP_DECILE // 2,
        tenure=people.OWN_RENT,
    )
    names, distances = ["age", "education", "income", "tenure"], []
    for _, own in people.groupby("PUMA"):
        areas = population(**{name: own.groupby(name).PWGTP.sum().to_dict() for name in names})
        others = people.drop(own.index).sample(2000, random_state=1)
        truth = own.groupby(names).PWGTP.sum() / own.PWGTP.sum()
        distances.append(
            [
                x.joint(names).set_index(names).share.sub(truth, fill_value=0).abs().sum() / 2
                for x in (areas.with_seed(others, "PWGTP"), areas)
            ]
        )
    raked, independent = np.transpose(distances)
    assert len(raked) == 20 and np.all(raked < independent)
    assert raked.mean() < 0.8 * independent.mean()


def test_a_seed_in_other_units_is_refused():
    areas = population(a={21: 1, 50: 1, 80: 1}, b={"x": 1, "y": 1})
    with pytest.raises(PopulationError, match="from 1 to 3 in the microdata, but from 21 to 80"):
        crossed(areas.with_seed(seed({(1, "x"): 5, (3, "y"): 5})))
