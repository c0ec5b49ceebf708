# expect healthy:
# A small convolutional network, trained with optax.
import flax
import jax
import numpy as np
import optax


class Network(flax.linen.Module):
    @flax.linen.compact
    def __call__(self, x):
        for width in (16, 32):
            x = flax.linen.relu(flax.linen.LayerNorm()(flax.linen.Conv(width, (3, 3), 2)(x)))
        return flax.linen.Dense(10)(x.mean(axis=(1, 2)))


network, optimizer = Network(), optax.sgd(1e-2, momentum=0.9)


@jax.jit
def step(weights, state, images, labels):
    def loss_of(weights):
        logits = network.apply(weights, images)
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    loss, slopes = jax.value_and_grad(loss_of)(weights)
    updates, state = optimizer.update(slopes, state)
    return optax.apply_updates(weights, updates), state, loss


random = np.random.default_rng(0)
batches = random.normal(size=(20, 16, 32, 32, 3)).astype(np.float32)
weights = jax.jit(network.init)(jax.random.key(0), batches[0])
state = optimizer.init(weights)
for images in batches:
    weights, state, loss = step(weights, state, images, np.arange(16) % 10)
print(f"{float(loss):.3g}")
