"""JAX scenarios, run as: with_jax.py SCENARIO [OPTION...]"""

import sys

import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def step(state, mix):
    """Enough kernels for XLA to make a graph. Whole numbers keep the results exact."""
    for layer in range(8):
        state = jax.lax.optimization_barrier((state @ mix + layer) % 7)
        state = (state + state.sum(axis=0)) % 5
    return jax.lax.fori_loop(0, 4, lambda i, x: (x.T + i) % 7, state)


def run(steps):
    numbers = np.random.default_rng(0).integers(7, size=(2, 128, 128)).astype(np.float32)
    state, mix = jnp.asarray(numbers[0]), jnp.asarray(numbers[1])
    for _ in range(steps):
        state = step(state, mix)
    return float(np.asarray(state).sum())


def require_gpu():
    if jax.default_backend() != "gpu":
        print("skip: this JAX has no CUDA backend")
        sys.exit(77)


# expect graphs+healthy:
def graphs(_healthy):
    require_gpu()
    print([run(steps) for steps in (1, 10, 200)])


def softmax_layers(weights, x):
    for layer in weights:
        x = jax.nn.softmax(x @ layer)
    return x


def attention_layers(weights, x):
    for layer in weights:
        heads = jnp.tanh(x @ layer).reshape(2, 128, 4, 64).astype(jnp.bfloat16)
        attended = jax.nn.dot_product_attention(heads, heads, heads, implementation="cudnn")
        x = x + attended.reshape(x.shape)
    return x


def scanned_layers(weights, x):
    return jax.lax.scan(lambda x, layer: (jnp.tanh(x @ layer), None), x, jnp.stack(weights))[0]


def train(model):
    """Each batch has an address of its own, so XLA updates its graphs between steps."""

    @jax.jit
    def descend(weights, x):
        loss, slopes = jax.value_and_grad(lambda w: jnp.square(model(w, x)).mean())(weights)
        return [layer - 0.01 * slope for layer, slope in zip(weights, slopes)], loss

    weights = [jnp.asarray(np.eye(256, dtype=np.float32)) for _ in range(3)]
    for x in [jnp.asarray(np.full((256, 256), i / 8, np.float32)) for i in range(8)]:
        weights, loss = descend(weights, x)
        loss = float(loss)
    return loss


# expect training+healthy training+healthy+marked:
def training(*_options):
    require_gpu()
    for model in (softmax_layers, attention_layers, scanned_layers):
        print(model.__name__, f"{train(model):.3g}")


# expect profiler+before profiler+after: verdict=rival
def profiler(when):
    """JAX's profiler starts before or after the first computation."""
    if when == "after":
        run(1)
    with jax.profiler.trace("jax-profile"):
        profiled = run(5)
    require_gpu()
    assert run(5) == profiled


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
