"""A dense network in JAX, with the whole run under jit and lax.scan. Compiling is not counted as work."""

import json
import time
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from mlp_task import load, option_parser
from rules_jax import update

options = option_parser().parse_args()
jax.config.update("jax_enable_x64", options.precision == "float64")
jax.config.update("jax_num_cpu_devices", options.replicas)
task = load(options)
activation = getattr(jax.nn, options.activation)  # its gelu is the tanh form


def rounded_product(a: Any, b: Any) -> Any:
    return jnp.dot(a.astype(jnp.bfloat16), b.astype(jnp.bfloat16), preferred_element_type=jnp.float32)


# Left to itself, JAX would take the backward products in float32.
bfloat16_product = jax.custom_vjp(rounded_product)
bfloat16_product.defvjp(lambda a, b: (rounded_product(a, b), (a, b)),
                        lambda kept, g: (rounded_product(g, kept[1].T), rounded_product(kept[0].T, g)))


def forward(layers: Any, x: Any, product: Any = jnp.dot) -> Any:
    for weights, biases in layers[:-1]:
        x = activation(product(x, weights) + biases)
    return product(x, layers[-1][0]) + layers[-1][1]


def loss(layers: Any, x: Any, y: Any) -> Any:
    scores = forward(layers, x, bfloat16_product if options.precision == "bfloat16" else jnp.dot)
    if task.regression:
        return jnp.mean((scores - y) ** 2) / 2
    return -jnp.mean(jnp.sum(jax.nn.log_softmax(scores) * jax.nn.one_hot(y, scores.shape[1]), axis=1))


def train(layers: Any, x: Any, y: Any, plan: Any) -> Any:
    def step(state: Any, turn: Any) -> tuple[Any, None]:
        rows, rate, count = turn
        gradient = jax.grad(loss)(state[0], x[rows], y[rows])
        updated = jax.tree.map(partial(update, options.optimizer, rate, count, beta2=options.beta2),
                               *state, gradient)
        return jax.tree.transpose(jax.tree.structure(gradient), None, updated), None

    def period(state: Any, turns: Any) -> tuple[Any, None]:
        own, m, v = jax.lax.scan(step, state, turns)[0]
        return (jax.lax.pmean(own, "replicas"), m, v), None

    zeros = jax.tree.map(jnp.zeros_like, layers)
    if options.replicas == 1:
        return jax.lax.scan(step, (layers, zeros, zeros), plan)[0][0]
    plan = jax.tree.map(lambda part: part.reshape(-1, options.period, *part.shape[1:]), plan)
    return jax.lax.scan(period, (layers, zeros, zeros), plan)[0][0]


def main() -> None:
    counts = np.arange(1, len(task.rates) + 1, dtype=task.rates.dtype)
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("replicas",))
    whole, split = jax.sharding.PartitionSpec(), jax.sharding.PartitionSpec("replicas")
    batches = jax.device_put(task.batches.reshape(-1, options.batch), jax.NamedSharding(mesh, split))
    layers, x, y, rates, counts = jax.device_put((task.layers, task.x, task.y, task.rates, counts),
                                                 jax.NamedSharding(mesh, whole))
    arguments = jax.block_until_ready((layers, x, y, (batches, rates, counts)))
    run = train if options.replicas == 1 else jax.shard_map(
        train, mesh=mesh, in_specs=(whole, whole, whole, (split, whole, whole)), out_specs=whole,
        check_vma=False)
    compiled = jax.jit(run).lower(*arguments).compile()
    began = time.perf_counter()
    layers = jax.block_until_ready(compiled(*arguments))
    seconds = time.perf_counter() - began
    scores = jax.jit(forward)(jax.device_get(layers), task.test_x)
    print(json.dumps({"seconds": seconds, "quality": task.quality(np.asarray(scores))}))


main()
