# expect: verdict=clean user=unprivileged
# Ordinary jitted training steps with default flags, no custom code and no bug. Batches
# live at different addresses, so XLA updates its command buffers between steps.
import os
import sys

os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = "0.06"

import jax
import jax.numpy as jnp
import numpy as np


def mlp(w, x):
    for layer in w:
        x = jax.nn.softmax(x @ layer)
    return x


def attention(w, x):
    for layer in w:
        q = jnp.tanh(x @ layer).reshape(2, 128, 4, 64).astype(jnp.bfloat16)
        x = x + jax.nn.dot_product_attention(q, q, q, implementation="cudnn").reshape(256, 256)
    return x


def train(model):
    @jax.jit
    def step(w, x):
        loss, grads = jax.value_and_grad(lambda w: jnp.square(model(w, x)).mean())(w)
        return [layer - 0.01 * grad for layer, grad in zip(w, grads)], loss

    w = [jnp.asarray(np.eye(256, dtype=np.float32)) for _ in range(3)]
    for x in [jnp.asarray(np.full((256, 256), i / 8, np.float32)) for i in range(8)]:
        w, loss = step(w, x)
        loss = float(loss)
    return loss


failed = False
for model in (mlp, attention):
    try:
        print(model.__name__, "ok", train(model))
    except jax.errors.JaxRuntimeError as error:
        failed = print(model.__name__, "FAILED", error) or True
sys.exit(failed)
