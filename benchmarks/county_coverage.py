"""How often the county intervals cover known true shares, pooled over simulated surveys.

Each survey runs the demo's study file with a new seed, and so with fresh place effects.

    python benchmarks/county_coverage.py [SURVEYS]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import survey_stats as ss

STUDY = Path(__file__).parents[1] / "formulas/preparedness.toml"


def one_survey(seed: int) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        study = Path(folder, STUDY.name)
        study.write_text(STUDY.read_text("utf-8").replace("seed = 1", f"seed = {seed}"), "utf-8")
        table = ss.run_study(study, folder).estimates.tidy().set_index("fips")
    truth = ss.examples.preparedness(seed).truth
    return pd.DataFrame(
        {
            "seed": seed,
            "counties": np.where(table.respondents > 0, "sampled", "unsampled"),
            "covered": truth.between(table.conf_low, table.conf_high),
            "error": (table.estimate - truth).abs(),
            "width": table.conf_high - table.conf_low,
        }
    )


def main(surveys: int) -> None:
    results = pd.concat(map(one_survey, range(1, surveys + 1)))
    print(f"{surveys} simulated surveys; 95% intervals; figures in percentage points")
    passed = True
    for kind, rows in results.groupby("counties"):
        # Counties of one survey share their errors, so the survey is the unit of replication.
        coverage = 100 * rows.groupby("seed").covered.mean()
        passed &= 92 <= coverage.mean() <= 98
        print(
            f"{kind:>9}: {len(rows):,} intervals, {coverage.mean():.1f} covered "
            f"(standard error {coverage.sem():.1f}), mean absolute error "
            f"{100 * rows.error.mean():.1f}, mean width {100 * rows.width.mean():.1f}"
        )
    sys.exit(0 if passed else "Coverage is outside 92 to 98%.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 50)
