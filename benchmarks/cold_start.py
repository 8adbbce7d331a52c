"""Time and memory of the studies on their first run after a fresh installation.

For each Python given, installs the built wheel, and then the committed HEAD from a git URL, each
into a new environment, and runs from an empty folder outside the checkout with empty caches.
Memory is the peak of the run and its workers together, with shared pages counted once (Linux).

    python benchmarks/cold_start.py [--data-dir DIR] PYTHON...
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[1]


def peak_bytes(run: psutil.Popen) -> int:
    peak = 0
    while run.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [run, *run.children(recursive=True)]
            peak = max(peak, sum(process.memory_full_info().pss for process in family))
        time.sleep(0.5)
    return peak


def first_run(command: Path, study: str, *options: str) -> str:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as caches:
        cold = dict.fromkeys(["NUMBA_CACHE_DIR", "MPLCONFIGDIR", "XDG_CACHE_HOME"], caches)
        cold["PYTENSOR_FLAGS"] = f"base_compiledir={caches}"
        quiet = {"cwd": folder, "env": os.environ | cold, "stdout": subprocess.DEVNULL}
        subprocess.run([command, "example", study], check=True, **quiet)
        start = time.perf_counter()
        run = psutil.Popen([command, "run", f"{study}.toml", "--out", ".", *options], **quiet)
        gigabytes = peak_bytes(run) / 1e9
        seconds = time.perf_counter() - start
        if run.returncode or not Path(folder, "report.html").exists():
            sys.exit(f"{study} failed")
    return f"{study} {seconds:.0f} s, {gigabytes:.2f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="+")
    parser.add_argument("--data-dir", type=Path, help="Also run the FEMA study, from the wheel.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        pip = [sys.executable, "-m", "pip", "-q", "--disable-pip-version-check"]
        subprocess.run([*pip, "wheel", "--no-deps", "-w", scratch, ROOT], check=True)
        sources = {"wheel": next(Path(scratch).glob("*.whl")), "git URL": f"git+{ROOT.as_uri()}"}
        for python in arguments.pythons:
            version = subprocess.check_output([python, "--version"], text=True).strip()
            for name, source in sources.items():
                with tempfile.TemporaryDirectory() as env:
                    subprocess.run([python, "-m", "venv", env], check=True)
                    subprocess.run([f"{env}/bin/python", *pip[1:], "install", source], check=True)
                    command = Path(env, "bin/survey-stats")
                    results = [first_run(command, "preparedness")]
                    if arguments.data_dir and name == "wheel":
                        data = f"--data-dir={arguments.data_dir.resolve()}"
                        results.append(first_run(command, "nhs2023", data))
                print(f"{version}, {name}: {'; '.join(results)}", flush=True)


if __name__ == "__main__":
    main()
