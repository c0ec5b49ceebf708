# expect: verdict=rejected kind=forked-child user=unprivileged
# says: (?i)\bforked\b|after a fork
# never: ^Clean
# A GPU tensor that was used on a second stream is garbage, in a cycle, when DataLoader
# workers fork. A worker's collector frees it, which calls CUDA in a forked child, and
# the worker aborts. The data set itself never touches the GPU.
import gc

import torch
from torch.utils.data import DataLoader


class Rows(torch.utils.data.Dataset):
    def __len__(self):
        return 8

    def __getitem__(self, i):
        if i == 4:
            gc.collect()
        return torch.ones(16)


gc.disable()  # only to fix the moment of the collection
metrics = {"loss": torch.ones(1024, device="cuda")}
metrics["loss"].record_stream(torch.cuda.Stream())
metrics["self"] = metrics
del metrics
for batch in DataLoader(Rows(), num_workers=1, timeout=10):
    print(batch.cuda().sum().item())
