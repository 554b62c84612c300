"""The mixed logit on a real GPU. test_mixtures.py runs the same path on a stand-in, wherever there is none."""

import numpy as np
import pytest
from simulation import thinned
from test_mixtures import RECOVERIES, mixed, panel

pytest.importorskip("cupy")


@pytest.mark.parametrize("name", RECOVERIES)
def test_it_gives_the_estimates_and_errors_of_the_cpu(name):
    tastes, options, _ = RECOVERIES[name]
    model = mixed(thinned(panel(tastes, people=300), 0.8), **options)
    on_gpu, on_cpu = model.fit(device="gpu"), model.fit()
    np.testing.assert_allclose([on_gpu.params, on_gpu.bse], [on_cpu.params, on_cpu.bse], atol=1e-6)
