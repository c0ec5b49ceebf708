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


# expect loading: verdict=audited
def loading():
    """Copies in both directions on XLA's own streams, with and without waiting for results."""
    require_gpu()
    mix, results = jnp.eye(128), []
    for number in range(60):
        batch = jax.device_put(np.full((128, 128), number, np.float32))
        results.append(jnp.tanh(step(batch, mix)).sum(axis=number % 2))
        if number % 3 == 0:
            results[-1].copy_to_host_async()
        if number % 7 == 0:
            print(np.asarray(results.pop(0))[0])


def array_past_its_memory(count):
    """XLA clamps its indices, so it takes an array that claims too much memory to make it fault."""
    import cupy

    address = cupy.cuda.runtime.malloc(1 << 21)
    memory = cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(address, 4 * count, None), 0)
    return jax.dlpack.from_dlpack(cupy.ndarray(count, np.float32, memory))


# expect fault*: error=illegal-address compiled=yes operators=sin absent=stream-race
# expect fault*: user=unprivileged never=32-bit|record_stream
# expect fault+short fault+short+profiled fault+long fault+long+marked: confidence=likely
# expect fault+long+pool: confidence=range
def weigh(x, table, layers):
    for _ in range(layers):
        x = jnp.tanh(x @ x)
    weights = jnp.sin(table).sum()  # COMPILED
    return x * weights


def fault(length, *options):
    """XLA runs the long one as a command buffer."""
    require_gpu()
    if "profiled" in options:
        jax.profiler.start_trace("jax-profile")
    jitted = jax.jit(weigh, static_argnums=2)
    for table in (jnp.ones(1 << 24), jnp.ones(1 << 24), array_past_its_memory(1 << 24)):
        x = jax.device_put(np.eye(128, dtype=np.float32))
        print(jitted(x, table, 6 if length == "long" else 0).block_until_ready()[0, 0])  # CULPRIT


# expect slowest: verdict=slowest operators=dot_general user=unprivileged
@jax.jit
def layers(x, small, large):
    for _ in range(6):
        x = jnp.tanh(x @ small)
    x = jax.lax.optimization_barrier(jnp.tile(x, 64))
    x = x @ large  # COMPILED
    return jax.lax.optimization_barrier(x)[:, :64]


def slowest():
    require_gpu()
    x, small, large = jnp.ones((4096, 64)), jnp.eye(64), jnp.eye(4096)
    for _ in range(3000):
        x = layers(x, small, large)
    x.block_until_ready()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
