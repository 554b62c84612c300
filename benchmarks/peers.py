"""Time choicekit beside its peers, from a frame to estimates and standard errors, in one run.

    python benchmarks/peers.py [WORKLOAD ...]

It needs Linux, choicekit with the examples extra, and micromamba for R. Peers are installed on first use, except
those that environments.py names as coming from GitHub.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from environments import FROM_GITHUB, python, rscript
from workloads import WORKLOADS

HERE = Path(__file__).parent
# These pin OpenBLAS to old, slow kernels where they are set.
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
}


def measure(contender: str, frame: pd.DataFrame, folder: Path) -> dict[str, Any]:
    """One process for a single fit, timed from outside, and another for the fastest of some warm fits."""
    if (tool := contender.split("_")[0]) in ("mlogit", *FROM_GITHUB):
        frame.to_csv(folder / "data.csv", index=False)
        command = [rscript(tool), HERE / "contenders.R", contender, folder / "data.csv"]
    else:
        command = [python(tool), HERE / "contenders.py", contender, folder / "data.npz"]

    # choicer has its own threads, and warns if OpenBLAS has some too.
    environment = ENVIRONMENT | ({"OPENBLAS_NUM_THREADS": "1"} if tool == "choicer" else {})

    def run(repeats: int) -> tuple[float, dict[str, Any]]:
        started = time.perf_counter()
        output = subprocess.run([*command, str(repeats)], env=environment, capture_output=True, text=True, check=False)
        if output.returncode:
            raise RuntimeError(f"{contender} failed:\n{output.stderr[-2000:]}")
        return time.perf_counter() - started, json.loads(output.stdout.splitlines()[-1])

    warm = run(40)[1]["seconds"][1:]
    whole, single = run(1)
    times = {"warm s": min(warm), "first fit s": single["seconds"][0], "process s": whole}
    return {
        "version": single["version"],
        **times,
        "peak MB": round(single["megabytes"]),
        "log-likelihood": single["llf"],
    }


def side_by_side(contenders: list[str], frame: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """Each one's best of up to three turns, since a shared machine has slow spells."""
    turns, started = [], time.perf_counter()
    while len(turns) < 3 and time.perf_counter() - started < 60:
        turns.append(pd.DataFrame.from_dict({each: measure(each, frame, folder) for each in contenders}, "index"))
    return pd.concat(turns).groupby(level=0, sort=False).min()


def main(names: list[str]) -> None:
    for name in names or WORKLOADS:
        work = WORKLOADS[name]
        print(f"\n{work.description}", flush=True)
        try:
            with tempfile.TemporaryDirectory() as folder:
                frame = work.make()
                np.savez(Path(folder) / "data.npz", **{column: frame[column].to_numpy() for column in frame})
                table = side_by_side(work.contenders, frame, Path(folder))
        except FileNotFoundError as error:
            print(f"Skipped: {error}")
            continue
        ours = table.iloc[0]
        table["warm ratio"], table["process ratio"] = (
            table["warm s"] / ours["warm s"],
            table["process s"] / ours["process s"],
        )
        print(
            table.round(
                {
                    "warm s": 4,
                    "first fit s": 2,
                    "process s": 2,
                    "log-likelihood": 2,
                    "warm ratio": 1,
                    "process ratio": 1,
                }
            ).to_string()
        )
        peers = table[
            ~table.index.str.startswith("choicekit")
            & (table["log-likelihood"] >= ours["log-likelihood"] - work.same_maximum)
        ]
        if peers.empty:
            print("No peer reached the same maximum.")
            continue
        fastest = peers["warm s"].idxmin()
        ratio = peers.loc[fastest, "warm ratio"]
        print(
            f"{ratio:.1f}× {fastest}, the fastest peer at the same maximum; the target of {work.target}× is "
            f"{'met' if ratio >= work.target else 'MISSED'}."
        )


if __name__ == "__main__":
    main(sys.argv[1:])
