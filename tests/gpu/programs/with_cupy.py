# expect healthy healthy+marked:
# Forked streams, run eagerly and replayed from a graph.
import cupy as cp

mix = cp.ElementwiseKernel("uint32 other", "uint32 x", "x = x * 31 + other + 1", "mix")
left, right, salt = (cp.arange(1 << 16, dtype=cp.uint32) for _ in range(3))
main, side = cp.cuda.Stream(non_blocking=True), cp.cuda.Stream(non_blocking=True)
fork, join = cp.cuda.Event(disable_timing=True), cp.cuda.Event(disable_timing=True)
cp.cuda.runtime.deviceSynchronize()


def step():
    for _ in range(10):
        fork.record(main)
        side.wait_event(fork)
        with side:
            mix(salt, right)
        join.record(side)
        mix(salt, left)
        main.wait_event(join)
        mix(right, left)


with main:
    step()
    main.begin_capture()
    step()
    graph = main.end_capture()
    for _ in range(20):
        for _ in range(10):
            graph.launch(main)
        step()
        print(left.get().sum(), right.get().sum())
