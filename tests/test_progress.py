"""A slow call shows that it is working, and a quick or unwatched one shows nothing."""

import io
import sys
import threading
import time
from functools import cache

import pytest

import choicekit as ck
from choicekit import progress
from choicekit.estimation.blocks import Shard


class Screen(io.StringIO):
    def __init__(self, is_terminal=True):
        super().__init__()
        self.is_terminal, self.is_written = is_terminal, threading.Event()

    def isatty(self):
        return self.is_terminal

    def write(self, text):
        self.is_written.set()
        return super().write(text)


@cache
def coffee_fit():
    return ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()


def watch(monkeypatch, delay=0.0, is_terminal=True):
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setattr(sys, "stderr", screen := Screen(is_terminal))
    monkeypatch.setattr(progress, "DELAY_SECONDS", delay)
    return screen


CALLS = {
    "Multinomial logit": lambda fit, _: fit.model.fit(),
    "equilibrium": lambda _, market: market.equilibrium(),
    "best_price": lambda _, market: market.best_price("Alto"),
    "elasticities": lambda _, market: market.elasticities("price"),
    "validate": lambda fit, _: ck.validate(fit, folds=2),
    "iia_test": lambda fit, _: ck.iia_test(fit),
}


@pytest.mark.parametrize("title", CALLS)
def test_a_slow_call_shows_its_own_name_and_no_inner_one(title, monkeypatch):
    fit, add_up = coffee_fit(), Shard.sum
    market, screen = ck.Market(fit, cost=3), watch(monkeypatch)
    monkeypatch.setattr(Shard, "sum", lambda shard, function: screen.is_written.wait(5) and add_up(shard, function))
    CALLS[title](fit, market)
    assert {line.partition(":")[0].strip() for line in screen.getvalue().split("\r")} == {title, ""}


def test_it_shows_the_passes_and_the_stage(monkeypatch):
    screen = watch(monkeypatch)
    with progress.progress("Work"):
        progress.count_pass()
        progress.set_stage("last steps")
        for _ in range(500):
            time.sleep(0.01 * ("last steps" not in screen.getvalue()))
    assert "pass 1, last steps" in screen.getvalue()


@pytest.mark.parametrize(("delay", "is_terminal"), [(60, True), (0, False)], ids=["quick", "unwatched"])
def test_nothing_is_shown(delay, is_terminal, monkeypatch):
    screen = watch(monkeypatch, delay, is_terminal)
    with progress.progress("Work"):
        time.sleep(0.05)
    assert not screen.getvalue()


def test_a_call_that_fails_gives_the_line_back(monkeypatch):
    screen = watch(monkeypatch)
    with pytest.raises(KeyboardInterrupt), progress.progress("First"):
        raise KeyboardInterrupt
    with progress.progress("Second"):
        for _ in range(500):
            time.sleep(0.01 * ("Second" not in screen.getvalue()))
    assert "Second" in screen.getvalue()
