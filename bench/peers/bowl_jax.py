"""Minimises |x - 1|^2 / 2 from zero in JAX, with the whole run under jit. Compiling is not counted."""

import argparse
import json
import time
from typing import Any

import jax
import jax.numpy as jnp
from rules_jax import update

parser = argparse.ArgumentParser()
parser.add_argument("parameters", type=int)
parser.add_argument("optimizer")
parser.add_argument("lr", type=float)
parser.add_argument("steps", type=int)
options = parser.parse_args()


def step(state: Any, count: Any) -> tuple[Any, None]:
    x, m, v = state
    return update(options.optimizer, options.lr, count, x, m, v, x - 1), None


def minimise(x: Any, counts: Any) -> Any:
    return jax.lax.scan(step, (x, x, x), counts)[0][0]


arguments = jnp.zeros(options.parameters), jnp.arange(1.0, options.steps + 1)
compiled = jax.jit(minimise).lower(*jax.block_until_ready(arguments)).compile()
began = time.perf_counter()
found = jax.block_until_ready(compiled(*arguments))
print(json.dumps({"seconds": time.perf_counter() - began, "quality": abs(float(found[-1]) - 1)}))
