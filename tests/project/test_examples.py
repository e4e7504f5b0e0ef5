"""The examples of the library reach the answers that they are built around."""

import re

import h5py
import pytest


def numbers(text):
    return [float(word) for word in re.findall(r"-?\d+\.\d+", text)]


@pytest.mark.parametrize("ranks", [0, 3])
def test_callback(easgd, run, build, ranks):
    assert numbers(run(build / "callback", ranks=ranks)) == pytest.approx([1, 1], abs=0.02)


@pytest.mark.parametrize("ranks", [0, 3])
def test_own_loop(easgd, run, build, ranks):
    assert numbers(run(build / "own_loop", ranks=ranks)) == pytest.approx([3, -1], abs=0.01)


def test_recommender_gets_near_the_noise(easgd, run, build):
    before, after = numbers(run(build / "recommender", "out", "ratings.h5", ranks=3))
    assert before > 0.8 and after < 0.13
    with h5py.File("ratings.h5") as file:
        assert file["center/samples"][-1] == 30 * 20000
