"""Reading a million simulated rows of 50 columns and fitting a logit, against a tenth of them.

python benchmarks/large_file.py
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

FORMULA = "y ~ x0 + x1 + x2 + n0 + n1 + q0 + q1 + q2"
MEASURE = """
import json, sys, time
import pandas as pd, statsmodels.formula.api as smf
import survey_stats as ss

def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1e6

path, formula, who = sys.argv[1:]
read, logit = (ss.read, ss.logit) if who == "ours" else (pd.read_csv, smf.logit)
before, start = peak(), time.perf_counter()
fit = logit(formula, read(path))
fit = fit if who == "ours" else fit.fit(disp=False)
print(json.dumps([time.perf_counter() - start, peak() - before, fit.params["x0"]]))
"""
ANSWERS = np.array(["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"])


def survey(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    table = {"id": np.arange(rows)} | {f"x{j}": rng.normal(size=rows).round(4) for j in range(10)}
    table |= {f"n{j}": rng.integers(1, 6, rows) for j in range(20)}
    table |= {
        f"q{j}": pd.Categorical.from_codes(rng.integers(0, 5, rows), ANSWERS) for j in range(18)
    }
    return pd.DataFrame(table).assign(y=lambda d: 1 * (d.x0 + rng.logistic(size=rows) > 0))


def main() -> None:
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        for rows in (100_000, 1_000_000):
            survey(rows).to_csv(path := Path(folder, "survey.csv"), index=False)
            for who in ("ours", "pandas and statsmodels"):
                done = subprocess.check_output([sys.executable, "-c", MEASURE, path, FORMULA, who])
                seconds, gigabytes, slope = found[who, rows] = json.loads(done)
                size = path.stat().st_size / 1e6
                print(
                    f"{rows:,} rows ({size:.0f} MB), {who}: {seconds:.2f} s, {gigabytes:.2f} GB, "
                    f"slope {slope:.6f}"
                )
    time, memory, _ = np.divide(found["ours", 1_000_000], found["ours", 100_000])
    ratio = found["pandas and statsmodels", 1_000_000][0] / found["ours", 1_000_000][0]
    print(f"Ten times the rows: {time:.1f} times the time and {memory:.1f} times the memory.")
    print(f"{ratio:.1f} times as fast as pandas and statsmodels.")
    sys.exit(0 if max(time, memory) < 12 else "The cost grows faster than the rows.")


if __name__ == "__main__":
    main()
