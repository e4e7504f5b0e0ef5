"""easgd.torch.Elastic."""

import copy
from pathlib import Path

import easgd
import numpy as np
import pytest
import torch
from easgd.torch import Elastic
from torch import nn

X = torch.randn(256, 4, generator=torch.Generator().manual_seed(1))

# Each rank starts from another model, whose inputs only batch normalisation's buffers can put right.
NORMALISED = """
    import os, signal, time, torch, easgd.torch
    from signal import SIGINT
    from torch import nn
    torch.manual_seed(1)
    plain = torch.randn(4000, 8)
    x, y = 50 + 10 * plain, (plain[:, 0] * plain[:, 1] > 0).long()
    torch.manual_seed(os.getpid())
    model = nn.Sequential(nn.BatchNorm1d(8), nn.Linear(8, 32), nn.BatchNorm1d(32), nn.ReLU(),
                          nn.Linear(32, 2))
    model.register_buffer("mask", torch.tensor([0, -torch.inf]))
    model.register_buffer("order", torch.randperm(100))
    optimizer = torch.optim.Adam(model.parameters(), 0.02)

    def train(name, each_step, **options):
        with easgd.torch.Elastic(model, optimizer, rows=len(x), batch=50, schedule="linear",
                                 out=f"{name}.h5", **options) as run:
            for rows in run:
                if each_step(run):
                    break
                optimizer.zero_grad()
                loss = nn.functional.cross_entropy(model(x[rows]), y[rows])
                loss.backward()
                run.step(loss)
        accuracy = (model.eval()(x).argmax(1) == y).float().mean().item()
        torch.save({"state": model.state_dict(), "accuracy": accuracy, "steps": run.steps,
                    "status": run.status, "optimizer": optimizer.state_dict()}, f"{name}{run.rank}.pt")
"""


def same_state(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[key], second[key]) for key in first)


def small(kind=torch.optim.SGD):
    torch.manual_seed(1)
    model = nn.Linear(4, 1)
    return model, kind(model.parameters(), lr=0.1)


def loss_of(model, optimizer, rows):
    optimizer.zero_grad()
    loss = (model(X[rows].to(next(model.parameters()).dtype)).float() - X[rows, :1]).square().mean()
    loss.backward()
    return loss


class Awkward(nn.Module):
    """Tied, frozen, recurrent and channels-last weights, and a buffer that is replaced at each step."""

    def __init__(self):
        super().__init__()
        self.first, self.tied, self.frozen = nn.Linear(4, 4), nn.Linear(4, 4), nn.Linear(4, 4)
        self.tied.weight = self.first.weight
        self.frozen.requires_grad_(False)
        self.recurrent, self.norm = nn.GRU(4, 8), nn.BatchNorm1d(4)
        self.convolution = nn.Conv2d(2, 1, 2).to(memory_format=torch.channels_last)
        self.register_buffer("mean", torch.zeros(4))

    def forward(self, x):
        self.mean = 0.9 * self.mean + 0.1 * x.mean(0)
        hidden = self.recurrent(self.norm(self.tied(self.frozen(self.first(x - self.mean))))[None])[0]
        return self.convolution(hidden.reshape(-1, 2, 2, 2)).flatten(1)


@pytest.mark.parametrize("make", [Awkward, lambda: Awkward().double(), lambda: nn.Linear(4, 1).bfloat16()])
def test_one_process_takes_just_the_steps_of_a_plain_loop(make):
    model = make()
    plain = copy.deepcopy(model)
    optimizer, plain_optimizer = (torch.optim.SGD(each.parameters(), 0.05, 0.9) for each in (model, plain))
    places, fractions = set(), []
    with Elastic(model, optimizer, rows=len(X), batch=32, epochs=2) as run:
        for rows in run:
            run.step(loss_of(model, optimizer, rows))
            loss_of(plain, plain_optimizer, rows)
            plain_optimizer.step()
            places.add(tuple(each.data_ptr() for each in model.parameters()))
            fractions.append(run.fraction)
    assert fractions == pytest.approx(np.arange(16) / 16) and run.fraction == 1 and run.status == "finished"
    assert len(places) == 1
    torch.testing.assert_close(model.state_dict(), plain.state_dict(), check_stride=True)


def test_during_the_run_the_parameters_are_one_vector_and_afterwards_their_own():
    model, optimizer = small()
    with Elastic(model, optimizer, steps=1, out="run.h5") as run:
        for rows in run:
            assert model.bias.data_ptr() == model.weight.data_ptr() + 16 and len(rows) == 0
            run.step(loss_of(model, optimizer, slice(None)))
    assert model.bias.storage_offset() == 0
    stored = easgd.read_run("run.h5")["model/parameters"]
    assert stored.tolist() == nn.utils.parameters_to_vector(model.parameters()).tolist()


def test_a_schedule_scales_the_optimizers_rate_and_leaves_it():
    model, optimizer = small()
    moves = []
    with Elastic(model, optimizer, steps=10, schedule="linear", warmup=0) as run:
        for _ in run:
            before, model.bias.grad = model.bias.item(), torch.ones(1)
            run.step(1.0)
            moves.append(before - model.bias.item())
    assert moves == pytest.approx(np.linspace(0.1, 0.01, 10), abs=1e-6)
    assert optimizer.param_groups[0]["lr"] == 0.1


def test_a_closure_and_validation_that_ends_the_run():
    model, optimizer = small(torch.optim.LBFGS)

    def validate(center):
        assert not center.training
        return (center(X) - X[:, :1]).square().mean()

    with Elastic(model, optimizer, rows=len(X), epochs=100, validate=validate, target_loss=1e-4,
                 eval_every=1) as run:
        for rows in run:
            assert model.training
            run.step(lambda: loss_of(model, optimizer, rows))
    assert run.summary["reason"] == "target" and validate(model.eval()) <= 1e-4


def test_leaving_the_loop_and_resuming_gives_the_same_bits_with_a_scheduler_and_dropout():
    def train(out, leave_at=None):
        torch.manual_seed(1)
        model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 1))
        optimizer = torch.optim.Adam(model.parameters(), 0.01)
        scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 7)
        with Elastic(model, optimizer, rows=len(X), epochs=3, state=[scheduler], out=out, resume=True,
                     deterministic=True) as run:
            for rows in run:
                run.step(loss_of(model, optimizer, rows))
                scheduler.step()
                if run.steps == leave_at:
                    break
        assert run.status == ("stopped" if leave_at else "finished")
        return model.state_dict()

    train("run.h5", leave_at=10)
    assert same_state(train("run.h5"), train("whole.h5"))


@pytest.mark.parametrize("body, kind, message", [
    (lambda run: None, easgd.InputError, "must end with run.step"),
    (lambda run: [run.step(1), run.step(1)], easgd.InputError, "once for each batch"),
    (lambda run: run.step(torch.ones(3)), easgd.InputError, r"one number.*\(3,\)"),
    (lambda run: run.step(float("nan")), easgd.DivergedError, "diverged"),
    (lambda run: 1 / 0, ZeroDivisionError, "division")])
def test_a_fault_in_the_loop_closes_the_run(body, kind, message):
    model, optimizer = small()
    with pytest.raises(kind, match=message), Elastic(model, optimizer, steps=5) as run:
        for _ in run:
            body(run)
    assert model.bias.storage_offset() == 0
    for call in lambda: run.step(1), lambda: list(run), run.__enter__:
        with pytest.raises(easgd.InputError, match="closed"):
            call()


def test_bad_arguments_are_refused():
    model, optimizer = small()
    lazy = nn.LazyLinear(1)
    for arguments, options, message in [((model, optimizer), {"epoch": 1}, "epoch"),
                                        ((model, optimizer), {"lr": 1}, "your optimizer"),
                                        ((model, optimizer), {"epochs": 1}, "rows"),
                                        ((small()[0], optimizer), {}, "none of the model's"),
                                        ((lazy, torch.optim.SGD(lazy.parameters(), 1)), {}, "no size yet")]:
        with pytest.raises(easgd.InputError, match=message), Elastic(*arguments, **options):
            pass
    with pytest.raises(TypeError, match="optimizer must be"):
        Elastic(model, "adam")


def test_ranks_that_are_killed_resumed_and_stopped_in_each_way(script):
    """One test, since each launch spends seconds on importing PyTorch."""
    script(NORMALISED + """
    def die_after_a_checkpoint(run):
        time.sleep(0.02)
        if run.steps > 10 and os.path.exists("resumed.h5.checkpoint"):
            os.kill(os.getpid(), signal.SIGKILL)

    train("resumed", die_after_a_checkpoint, epochs=10, checkpoint_every=0.2)
    """, ranks=3).output(status=None)
    printed = script(NORMALISED + """
    steps = []
    train("resumed", lambda run: steps.append(run.steps), epochs=10, resume=True)
    assert not steps or steps[0] > 0
    train("left", lambda run: run.rank == 2, epochs=1e6)
    try:
        train("interrupted", lambda run: (run.rank, run.steps) == (1, 0) and signal.raise_signal(SIGINT),
              epochs=1e6)
    except (KeyboardInterrupt, easgd.Stopped) as raised:
        os.write(1, f"raised {type(raised).__name__} ".encode())
    train("failed", lambda run: run.rank == 2 and {}["my key"], epochs=1e6)
    """, ranks=3).output(status=1)

    ends = [torch.load(f"resumed{rank}.pt") for rank in range(3)]
    assert all(same_state(end["state"], ends[0]["state"]) and end["accuracy"] > 0.93 for end in ends)
    assert ends[0]["state"]["0.num_batches_tracked"] == ends[1]["steps"] and ends[0]["steps"] == 0
    assert all(end["optimizer"]["state"][0]["step"] == end["steps"] for end in ends[1:])
    assert easgd.read_run("resumed.h5").center["samples"][-1] == 10 * 4000

    assert [torch.load(f"left{rank}.pt")["status"] for rank in range(3)] == ["stopped"] * 3
    assert printed.count("raised KeyboardInterrupt") == 1 and printed.count("raised Stopped") == 2
    assert easgd.read_run("interrupted.h5").status == "stopped"
    assert "KeyError: 'my key'" in printed and not list(Path().glob("failed?.pt"))
