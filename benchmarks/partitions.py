"""Fit 50 million simulated rows from Parquet, on two Dask workers whose memory is smaller than the data.

    python benchmarks/partitions.py [MILLIONS_OF_ROWS]

It needs the dask extra, and about 15 GB of free disk for the files and for what the workers spill.
"""

import sys
import tempfile
import threading
import time
from pathlib import Path

import dask.dataframe
import numpy as np
import psutil
import workloads
from distributed import Client, LocalCluster

import choicekit as ck

WEIGHTS = np.array([-1, 0.5, 0.3, -0.2, 0.1, 0.4])
CASES_IN_A_FILE, ALTERNATIVES, TRIPS = 100_000, 5, 20
LIMIT = 1.25e9
"""Bytes for each of the two workers."""


def write(folder: Path, files: int) -> int:
    """Write the panel, and give its size in memory."""
    size = 0
    for number in range(files):
        rng = np.random.default_rng(number)
        x = rng.normal(size=(CASES_IN_A_FILE, ALTERNATIVES, len(WEIGHTS)))
        frame = workloads.long_table(x, x @ WEIGHTS, rng)
        frame["case"] += number * CASES_IN_A_FILE
        frame["person"] = frame["case"] // TRIPS
        frame.to_parquet(folder / f"part{number:04}.parquet", index=False)
        size += frame.memory_usage().sum()
    return size


def watch(processes: list[psutil.Process], peaks: list[int], done: threading.Event) -> None:
    while not done.wait(0.1):
        peaks.append(max(process.memory_info().rss for process in processes))


def main(millions: float = 50) -> None:
    with tempfile.TemporaryDirectory() as folder:
        (files := Path(folder) / "files").mkdir()
        size = write(files, round(millions * 1e6 / (CASES_IN_A_FILE * ALTERNATIVES)))
        print(f"{millions:g} million rows, {size / 1e9:.1f} GB in memory; two workers of {LIMIT / 1e9:.2f} GB")
        options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": folder, "silence_logs": 40}
        with LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=LIMIT, **options) as cluster, Client(cluster):
            peaks, done = [0], threading.Event()
            workers = [psutil.Process(nanny.pid) for nanny in cluster.workers.values()]
            threading.Thread(target=watch, args=(workers, peaks, done), daemon=True).start()
            marks = [time.perf_counter()]
            data = ck.ChoiceData(dask.dataframe.read_parquet(files), "case", "alt", "choice", panel="person")
            marks.append(time.perf_counter())
            model = ck.MultinomialLogit(" + ".join(f"x{k}" for k in range(len(WEIGHTS))), data)
            marks.append(time.perf_counter())
            fit = model.fit()
            marks.append(time.perf_counter())
            done.set()
    for step, seconds in zip(
        ["read and check", "build the design", "fit, with clustered errors"], np.diff(marks), strict=True
    ):
        print(f"{step:28}{seconds:7.1f} s")
    gap = ((fit.params[: len(WEIGHTS)] - WEIGHTS) / fit.bse).abs().max()
    print(
        f"Peak of a worker: {max(peaks) / 1e9:.2f} GB. Converged: {fit.converged}. Largest miss: {gap:.1f} standard "
        "errors."
    )


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
