"""Checks the forward lines of backward work, against the doubles in engine.c and nodes.c.

Arguments: the engine's library, and the version of PyTorch that it is installed as.
"""

import ctypes
import shutil
import sys
import threading
from pathlib import Path

import probe

library, version = Path(sys.argv[1]), sys.argv[2]
Path("torch/lib").mkdir(parents=True)
Path("torch/version.py").write_text(f"__version__ = '{version}+cu130'\n")
engine = ctypes.CDLL(shutil.copy(library, Path("torch/lib/libtorch_cpu.so").resolve()))
binding = ctypes.CDLL(
    shutil.copy(library.with_name("binding.so"), Path("torch/lib/libtorch_python.so").resolve())
)
engine.engine_run.restype = engine.nodes_make.restype = ctypes.c_void_p
engine.node_select.argtypes = engine.node_references.argtypes = [ctypes.c_void_p]


def backward(node):
    engine.node_select(node)
    site = engine.engine_run(probe.releasing.probe_capture, probe.releasing.probe_release, 3)
    return probe.forward_of(site)


probe.releasing.probe_follow_nodes()
early = engine.nodes_make(1)
binding.binding_call(probe.releasing.probe_follow_nodes)
if not backward(engine.nodes_make(1)):
    sys.exit(print("off"))


def test_each_node_has_its_own_line():
    for _ in range(2):
        first = engine.nodes_make(1), probe.here()
        second = engine.nodes_make(1), probe.here()
        for node, expected in second, first:
            assert backward(node) == expected
            assert engine.node_references(node) == 1


def test_threads_that_count_alike_are_told_apart():
    made = []
    for work in (
        lambda: made.append((engine.nodes_make(1), probe.here())),
        lambda: made.append((engine.nodes_make(1), probe.here())),
    ):
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    assert [backward(node) for node, _ in made] == [expected for _, expected in made]


def test_a_node_that_was_not_seen_or_is_forgotten_has_no_line():
    assert backward(None) is backward(early) is None
    old = engine.nodes_make(1)
    latest, expected = engine.nodes_make(100_000), probe.here()
    assert (backward(old), backward(latest)) == (None, expected)


probe.run_tests(globals())
