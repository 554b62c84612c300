"""Time the mixed logit on a GPU beside the same machine's CPU, from a frame to standard errors, on simulated data.

    python benchmarks/gpu.py

It needs the gpu extra and an NVIDIA GPU.
"""

import time

import cupy
import pandas as pd
from workloads import tastes

import choicekit as ck
from choicekit.models.mixed.fit import MixedFit

SIZES = [(500, 6, False), (5000, 6, False), (50_000, 6, False), (5000, 12, True), (2000, 20, True)]
"""People, tastes, and whether those are correlated."""


def timed_fit(frame: pd.DataFrame, correlated: bool, device: str) -> tuple[float, MixedFit]:
    started = time.perf_counter()
    data = ck.ChoiceData(frame, "case", "alt", "choice", panel="person")
    formula = " + ".join(frame.filter(like="x")) + " | 0"
    fit = ck.MixedLogit(formula, data, random="normal", correlated=correlated).fit(device=device)
    assert fit.converged
    assert fit.bse.notna().all()
    return time.perf_counter() - started, fit


def compare(people: int, count: int, correlated: bool) -> dict[str, float]:
    frame, pool = tastes(people, count, correlation=0.3 * correlated), cupy.get_default_memory_pool()
    pool.free_all_blocks()
    first = timed_fit(frame, correlated, "gpu")[0]
    warm, on_gpu = timed_fit(frame, correlated, "gpu")
    plain, on_cpu = timed_fit(frame, correlated, "cpu")
    return {
        "first GPU s": first,
        "GPU s": warm,
        "CPU s": plain,
        "ratio": plain / warm,
        "GPU GB": pool.total_bytes() / 1e9,
        "largest difference, in standard errors": ((on_gpu.params - on_cpu.params) / on_cpu.bse).abs().max(),
    }


if __name__ == "__main__":
    print(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(), "CuPy", cupy.__version__)
    for size in SIZES:
        print(size, {name: float(f"{value:.3g}") for name, value in compare(*size).items()}, flush=True)
