"""The optimizers' updates in JAX, with easgd's constants."""

from typing import Any

import jax.numpy as jnp


def update(name: str, rate: Any, count: Any, x: Any, m: Any, v: Any, g: Any,
           beta2: float = 0.999) -> tuple[Any, Any, Any]:
    """State that a rule leaves alone costs nothing once compiled."""
    if name in ("momentum", "nesterov"):
        m = 0.9 * m + g
        g = m if name == "momentum" else g + 0.9 * m
    elif name in ("adam", "adamw"):
        m, v = 0.9 * m + 0.1 * g, beta2 * v + (1 - beta2) * g * g
        g = m * (1 / (1 - 0.9**count)) / (jnp.sqrt(v * (1 / (1 - beta2**count))) + 1e-8)
        g = g + 0.01 * x if name == "adamw" else g
    elif name in ("rmsprop", "adagrad"):
        v = v + g * g if name == "adagrad" else 0.99 * v + 0.01 * g * g
        g = g / (jnp.sqrt(v) + 1e-8)
    return x - rate * g, m, v
