from functools import cache

import matplotlib
import pytest
from hypothesis import settings
from simulation import every_model

import choicekit as ck

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, max_examples=20, deadline=None, database=None)
settings.load_profile("seeded")


@cache
def _fitted(name):
    return every_model()[name]().fit()


@pytest.fixture(scope="session")
def fitted():
    return _fitted


@pytest.fixture(scope="session")
def cracker():
    return ck.examples.load("cracker")


@pytest.fixture(scope="session")
def cracker_fit(cracker):
    return ck.MultinomialLogit("price + display + feature", cracker).fit()


@pytest.fixture(scope="session")
def travel():
    return ck.examples.load("travelmode")
