"""Communicators of mpi4py."""

import importlib.util

import easgd
import pytest

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("mpi4py"), reason="mpi4py is not installed")


def test_each_half_of_the_ranks_solves_its_own_problem(script):
    script("""
    from mpi4py import MPI
    import easgd, numpy as np
    half = MPI.COMM_WORLD.rank % 2
    def bowl(x):
        return ((x - half) ** 2).sum() / 2, x - half
    found = easgd.minimize(bowl, [5.0], comm=MPI.COMM_WORLD.Split(half), lr=0.1, steps=500)
    assert abs(found.x[0] - half) < 1e-3 and found.summary["workers"] == 1
    assert easgd.minimize(bowl, [5.0], lr=0.1, steps=30).summary["workers"] == 3
    assert MPI.COMM_WORLD.allreduce(1) == 4
    """, ranks=4).output()


def test_a_bad_argument_on_one_rank_ends_all(script):
    printed = script("""
    from mpi4py import MPI
    import easgd
    easgd.minimize(lambda x: (0, x), [float("nan") if MPI.COMM_WORLD.rank else 0], comm=MPI.COMM_WORLD)
    """, ranks=2).output(status=2)
    assert "x0 must have" in printed


def test_what_is_no_communicator_is_refused():
    with pytest.raises(TypeError, match="communicator of mpi4py, not int"):
        easgd.minimize(lambda x: (0, x), [0], comm=0)
