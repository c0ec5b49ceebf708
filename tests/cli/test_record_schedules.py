"""Seeded random programs against the shortest freeze: the answer may be wide, but never wrong.

SCHEDULES=1000 runs more of them.
"""

import ctypes
import os
import random
import time

import fakecuda as gpu
import pytest
from fakecuda import cu, new
from verdicts import assert_sound

STEPS = 60


def build_graph(dice, failing):
    graph, nodes = gpu.Graph(), []
    size = dice.randint(1, 8)
    bad = dice.randrange(size) if failing else None
    for index in range(size):
        after = dice.sample(nodes, min(len(nodes), dice.choice([0, 1, 1, 1, 2])))
        if index != bad and dice.random() < 0.2:
            child = gpu.Graph()
            child.add_kernel("inner", us=dice.randint(1, 300))
            nodes.append(graph.add_child(child, after))
        else:
            error = gpu.ILLEGAL_ADDRESS if index == bad else 0
            nodes.append(graph.add_kernel(f"n{index}", after, us=dice.randint(1, 300), error=error))
    return graph.instantiate()


def launch_at_random(dice, stream, error=0):
    microseconds = dice.choice([1, 20, 300, 2000])
    gpu.launch("step", stream, us=microseconds, error=error, programmatic=dice.random() < 0.15)


def act_at_random(dice, streams, graphs, buffer):
    stream, other = dice.choice(streams), dice.choice(streams)
    actions = [
        *[lambda: launch_at_random(dice, stream)] * 6,
        lambda: gpu.replay(dice.choice(graphs), stream),
        lambda: gpu.wait_for(other, stream),
        lambda: cu.MemsetD8Async(buffer, 0, dice.choice([8, 1 << 22]), stream),
        lambda: cu.MemcpyDtoHAsync_v2(ctypes.create_string_buffer(8), buffer, 8, stream),
        lambda: cu.StreamSynchronize(stream),
        lambda: time.sleep(dice.random() * 0.002),
    ]
    dice.choice(actions)()


@pytest.mark.parametrize("seed", range(int(os.environ.get("SCHEDULES", 24))))
def test_the_culprit_is_listed_and_exact_is_right(doubles, seed):
    def program():
        dice = random.Random(seed)
        streams = [0, gpu.PER_THREAD_STREAM, gpu.stream(True), gpu.stream(), gpu.stream()]
        streams = dice.sample(streams, dice.randint(1, 4))
        graphs, buffer = [build_graph(dice, False) for _ in range(2)], new.MemAlloc_v2(1 << 22)
        for _ in range(dice.randrange(STEPS)):
            act_at_random(dice, streams, graphs, buffer)
        if dice.random() < 0.3:
            gpu.replay(build_graph(dice, True), dice.choice(streams), culprit=True)
        else:
            launch_at_random(dice, dice.choice(streams), gpu.ILLEGAL_ADDRESS)
        for _ in range(dice.randrange(STEPS)):
            act_at_random(dice, streams, graphs, buffer)
        gpu.synchronize()

    settings = {
        "GTRACE_MARKERS": ["events", "events", "memory", "off"][seed % 4],
        "GTRACE_GRAPH_STRIDE": [1, 1, 1, 3, 0][seed % 5],
        "FAKE_CUDA_RECOVERY_MS": [0, 0, 20][seed % 3],
        "FAKE_CUDA_FREEZE_US": 1470,
        "FAKE_CUDA_REAL_CLOCK": 1,
    }
    assert_sound(doubles.call(program, env=settings))
