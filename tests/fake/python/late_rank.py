"""One of three ranks under a launcher. Rank 1 never comes to the second collective."""

import os
import signal
import time

import fakecuda as gpu
from fakenccl import Communicator

signal.alarm(60)
gpu.start()
rank = int(os.environ.get("OMPI_COMM_WORLD_RANK") or os.environ["RANK"])
world = Communicator(1, rank, 3)
world.all_reduce(8)
if rank == 1:
    time.sleep(60)
world.all_reduce(8, stuck=True)
gpu.synchronize()
