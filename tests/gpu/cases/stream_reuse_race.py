# expect: kernel=take_put_kernel|take_kernel error=assert finding=stream-race
# expect: user=unprivileged rerun=reproduced outlier=1099511627776@0
# says: 1099511627776
# says: Assertion `
# An index tensor is freed while a side stream still needs it (no record_stream),
# and the main stream reuses the block. Kernels launched later on the main stream
# finish BEFORE the culprit starts. CUDA_LAUNCH_BLOCKING=1 makes this bug vanish.
import torch

N = 1 << 22  # 32 MiB of int64: the index gets an allocator segment of its own
main, side = torch.cuda.current_stream(), torch.cuda.Stream()
table = torch.randn(1000, device="cuda")
looked_up = torch.empty(N, device="cuda")
other = torch.ones(1024, device="cuda")

for wait_for_side in (True, True, True, False):
    index = torch.empty(N, dtype=torch.int64, device="cuda").random_(0, 1000)
    address = index.data_ptr()
    side.wait_stream(main)
    with torch.cuda.stream(side):
        torch.cuda._sleep(400_000_000)  # about 0.2 s of backlog
        torch.take(table, index, out=looked_up)  # CULPRIT
    if wait_for_side:
        main.wait_stream(side)
    del index

    stamps = torch.zeros(N, dtype=torch.int64, device="cuda")
    assert stamps.data_ptr() == address, "setup failed: the block was not reused"
    stamps[:4].fill_(1 << 40)  # FINDING
    del stamps
    for _ in range(10):
        other.mul_(0.5)
    torch.cuda.synchronize()
