"""Quasi-random draws that depend only on a seed and on who they are for."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from choicekit.aliases import Array

BITS = 30


@lru_cache(maxsize=32)
def sobol_digits(dimensions: int, count: int, seed: int) -> Array:
    """Scrambled Sobol points as integers, laid out (dimension, draw)."""
    from scipy.stats import qmc

    engine = qmc.Sobol(max(dimensions, 1), bits=BITS, rng=np.random.default_rng(seed))
    points = engine.random_base2((count - 1).bit_length())[:count, :dimensions]
    return np.ascontiguousarray(points.T * 2**BITS).astype(np.uint32)


def uniform(digits: Array) -> Array:
    """Integers as numbers strictly between 0 and 1."""
    return (digits + 0.5) * 2.0**-BITS


def normal_points(dimensions: int, count: int, seed: int) -> Array:
    return ndtri(uniform(sobol_digits(dimensions, count, seed)))


def keyed_digits(keys: Array, count: int, seed: int) -> Array:
    """Random integers for each key, as (key, count), by the SplitMix64 generator.

    A generator object for each person would be too slow, and one for all would tie draws to row order.
    """
    steps = np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    state = (keys ^ np.random.SeedSequence(seed).generate_state(1, np.uint64))[:, None] + steps
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((state ^ (state >> np.uint64(31))) >> np.uint64(64 - BITS)).astype(np.uint32)
