"""The library's cost for a step, on one rank, around a gradient that costs next to nothing."""

from collections.abc import Iterator

from harness import Bench, Case, Side, Word

STEPS = {10: 1_000_000, 1003: 200_000, 100_003: 5000, 3_000_001: 200}  # for each number of parameters
RATES = {"sgd": 0.1, "momentum": 0.1, "nesterov": 0.1, "adam": 0.05, "adamw": 0.05, "rmsprop": 0.01,
         "adagrad": 0.5}


def cases(bench: Bench) -> Iterator[Case]:
    for parameters, steps in STEPS.items():
        for optimizer, rate in RATES.items():
            command: list[Word] = [bench.program.with_name("sleeper"), parameters, 0, 1, "steps", steps,
                                   "optimizer", optimizer, "lr", rate, "schedule", "constant"]
            sides = [Side("easgd", command, lambda said: (said["call"], said["error"]), ours=True),
                     Side("JAX", bench.peer("bowl_jax.py", parameters, optimizer, rate, steps))]
            yield Case(f"Library: {parameters} parameters, {optimizer}", sides, "error", at_most=0.05)
