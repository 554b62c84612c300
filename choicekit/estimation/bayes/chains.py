"""Running the chains until they have converged, in memory that does not grow."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from choicekit.aliases import Array
from choicekit.estimation.bayes import convergence
from choicekit.estimation.bayes.people import SINGLE, People, Tastes, by_chain
from choicekit.estimation.bayes.population import Population, PopulationSteps
from choicekit.progress import count_pass, set_stage

CHAINS, WARM_UP = 4, 200
_NEW_MASSES = (0, 15, 40, 80, 130)
"""The iterations of the warm-up at which the mass matrices are set. After it they are frozen, as exactness needs."""
_FIRST_CHECK = 250
_THETA_NUMBERS, _TASTE_NUMBERS = 4_000_000, 100_000_000


@dataclass
class Thinned:
    """Every `stride`th of some values. When it is full, every other one goes and the stride doubles."""

    capacity: int
    stride: int = 1
    values: list[Array] = field(default_factory=list)

    def add(self, value: Array) -> None:
        self.values.append(value)
        if len(self.values) > self.capacity:
            self.values, self.stride = self.values[::2], 2 * self.stride


class Sample(NamedTuple):
    theta: Array
    """(chain, draw, parameter)"""
    tastes: Array
    """(person, weight, draw), for a few of the draws"""
    paired: Array
    """Which those are, with the chains laid end to end."""
    mean_weights: Array
    """(person, weight), over every iteration"""
    log_likelihoods: Array
    """(person,): their mean over every iteration"""
    root_likelihoods: Array
    iterations: int
    mixing: Array


def _rate(iteration: int) -> float:
    """How fast step sizes adapt. It falls after the last masses, so that they settle."""
    return 0.6 / np.sqrt(1 + max(iteration - _NEW_MASSES[-1], 0) / 3)


def _scattered(people: People, population: Population, rng: np.random.Generator) -> Tastes:
    noise = rng.standard_normal((people.count, CHAINS, people.size), SINGLE)
    return people.at(population.means(people) + by_chain(noise, population.root.mT))


def _spread_out(steps: PopulationSteps, pooled: Array) -> Population:
    """Starts on both sides of the likely values, so that agreement between the chains means something."""
    coefficients = np.zeros((CHAINS, steps.people.drivers.shape[1], len(pooled)))
    coefficients[:, 0] = np.linspace(0.8, 2, CHAINS)[:, None] * pooled
    return Population(
        coefficients, np.linspace(0.5, 1.5, CHAINS)[:, None, None] * np.linalg.cholesky(steps.prior.typical)
    )


def sample(steps: PopulationSteps, pooled: Array, maxiter: int, seed: int) -> Sample:
    """`pooled` are a plain logit's weights, and `maxiter` counts the iterations after the warm-up."""
    people, rng, population = steps.people, np.random.default_rng(seed), _spread_out(steps, pooled)
    tastes = _scattered(people, population, rng)

    def advance(rate: float) -> None:
        nonlocal population, tastes
        tastes, own_chances = people.move(tastes, population.means(people), population.root, rng)
        population, tastes, chances = steps.carry(steps.gibbs(population, tastes.values, rng), tastes, rng)
        population, tastes, of_stretch = steps.stretch(population, tastes, rng)
        if rate:
            steps.stretch_size *= np.exp(rate * (of_stretch.mean() - 0.44))
            people.steps.adapt(own_chances, rate)
            steps.steps.adapt(chances, rate)
        count_pass()

    set_stage("warming up")
    recent = [tastes.values]
    for iteration in range(WARM_UP):
        if iteration in _NEW_MASSES:
            precision = population.precision.mean(axis=0)
            steps.set_mass(people.set_masses(np.concatenate(recent, axis=1), precision), precision)
        advance(_rate(iteration))
        recent = [*recent[-3:], tastes.values] if iteration % 3 == 0 else recent

    thetas = Thinned(int(np.clip(_THETA_NUMBERS // steps.theta(population).size, 400, 1600)))
    own = Thinned(int(np.clip(_TASTE_NUMBERS // tastes.values.size, 8, 100)))
    weight_sums, log_sums, root_sums = np.zeros(tastes.values.shape), *np.zeros((2, people.count, CHAINS))
    count, next_check = 0, min(_FIRST_CHECK, maxiter)
    while True:
        advance(0)
        if count % thetas.stride == 0:
            thetas.add(steps.theta(population))
        if count % own.stride == 0:
            own.add(tastes.values)
        weight_sums += people.weights(tastes.values)
        log_sums += tastes.log_likelihoods
        root_sums += np.exp(tastes.log_likelihoods / people.picks[:, None])
        count += 1
        if count < next_check:
            continue
        theta = _rounded(np.stack(thetas.values, axis=1))
        figures = convergence.mixing(theta, people.size)
        if (shortfall := convergence.shortfall(figures)) < 1 or count >= maxiter:
            break
        next_check = min(int(count * np.clip(0.8 * shortfall, 1.15, 2)), maxiter)
        set_stage(f"R-hat {figures[0, 0]:.3f}, {figures[0, 1]:,.0f} effective draws")

    places = np.arange(len(own.values)) * (own.stride // thetas.stride)
    paired = (places[:, None] + np.arange(CHAINS) * theta.shape[1]).ravel()
    weights, logs, roots = (sums.mean(axis=1) / count for sums in (weight_sums, log_sums, root_sums))
    return Sample(theta, np.concatenate(own.values, axis=1).mT, paired, weights, logs, roots, count, figures)


def _rounded(theta: Array) -> Array:
    """To a ten-thousandth of each parameter's spread, which halves a saved model."""
    scales = 10.0 ** np.clip(4 - np.floor(np.log10(theta.std(axis=(0, 1)) + 1e-20)), 0, 22)
    return np.round(theta * scales) / scales


def sample_newcomers(steps: PopulationSteps, theta: Array, seed: int) -> Array:
    """(person, weight, draw): tastes from people's choices, at each of some (draw, parameter) values of the population.

    Their choices do not change the population in turn.
    """
    people, rng = steps.people, np.random.default_rng(seed)
    populations = [steps.population_at(each) for each in np.split(theta, len(theta) // CHAINS)]
    tastes, kept = _scattered(people, populations[0], rng), []
    precision = np.mean([each.precision for each in populations], axis=(0, 1))
    for iteration in range(60):
        if iteration in _NEW_MASSES:
            people.set_masses(tastes.values, precision)
        population = populations[iteration % len(populations)]
        tastes, chances = people.move(tastes, population.means(people), population.root, rng)
        people.steps.adapt(chances, 0.6 if iteration < 45 else 0.2)
    for population in populations:
        for _ in range(3):  # Enough for the tastes to follow the population's change.
            tastes = people.move(tastes, population.means(people), population.root, rng)[0]
        kept.append(tastes.values)
    return np.concatenate(kept, axis=1).mT
