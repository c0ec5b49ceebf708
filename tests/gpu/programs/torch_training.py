"""Healthy training in PyTorch's larger modes, run as: torch_training.py MODE [OPTION...]"""

import os
import sys

import torch

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
torch.use_deterministic_algorithms(True)
torch.manual_seed(0)


def network():
    blocks = [torch.nn.Sequential(torch.nn.Linear(128, 128), torch.nn.GELU()) for _ in range(3)]
    return torch.nn.Sequential(*blocks).cuda()


def train(model):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for batch in torch.randn(10, 32, 128, device="cuda"):
        loss = (model(batch) - batch).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        print(f"{loss.item():.5g}")


# expect compiled+healthy:
def compiled():
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    train(torch.compile(network(), mode="reduce-overhead"))


# expect sharded+healthy:
def sharded():
    from torch.distributed.fsdp import fully_shard

    os.environ.update(NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1", NCCL_DEBUG="")
    torch.cuda.set_device(0)
    store = torch.distributed.HashStore()
    torch.distributed.init_process_group("nccl", store=store, rank=0, world_size=1)
    model = network()
    for part in (*model, model):
        fully_shard(part)
    torch.distributed.all_reduce(torch.ones(1, device="cuda"))
    train(model)
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
