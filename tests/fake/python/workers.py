"""A parent that never starts CUDA, and three workers of which one faults.
The other two live until the parent's input ends.

Usage: workers.py fork|spawn
"""

import multiprocessing
import os
import sys

import fakecuda as gpu


def work(number, everyone, dismissed):
    gpu.start()
    everyone.wait()
    if number == 1:
        gpu.expect("failed_pid", os.getpid())
    gpu.launch("step", error=gpu.ASSERT if number == 1 else 0)
    gpu.status("cuCtxSynchronize")
    if number != 1:
        dismissed.wait()


def main():
    context = multiprocessing.get_context(sys.argv[1])
    everyone, dismissed = context.Barrier(3), context.Event()
    workers = [
        context.Process(target=work, args=(number, everyone, dismissed)) for number in range(3)
    ]
    for worker in workers:
        worker.start()
    sys.stdin.read()
    dismissed.set()
    for worker in workers:
        worker.join()


if __name__ == "__main__":
    main()
