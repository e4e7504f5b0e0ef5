"""The examples of the library reach the answers that they are built around."""

import re

import pytest


def numbers(text):
    return [float(word) for word in re.findall(r"-?\d+\.\d+", text)]


@pytest.mark.parametrize("ranks", [0, 3])
def test_callback(easgd, run, build, ranks):
    assert numbers(run(build / "callback", ranks=ranks)) == pytest.approx([1, 1], abs=0.02)


@pytest.mark.parametrize("ranks", [0, 3])
def test_own_loop(easgd, run, build, ranks):
    assert numbers(run(build / "own_loop", ranks=ranks)) == pytest.approx([3, -1], abs=0.01)
