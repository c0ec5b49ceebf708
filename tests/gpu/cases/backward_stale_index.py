# expect *: kernel=scatter_gather_elementwise_kernel.*ReduceAdd error=assert
# expect *: autograd=GatherBackward0 user=unprivileged outlier=-100@0 occurrence=10
# expect plain expandable:
# says: except -100 at \[0, 0\], \[1, 0\], \[2, 0\] and \[3, 0\]
# A label buffer is overwritten through .data between forward and backward, which
# autograd cannot notice. The forward gather is fine; its backward scatter_add
# asserts, launched by the autograd thread, which has no Python frame of its own.
import torch

torch.manual_seed(0)
features = torch.randn(8192, 4096, device="cuda")
weight = (0.01 * torch.randn(4096, 4096, device="cuda")).requires_grad_()
labels = torch.zeros(8192, 1, dtype=torch.int64, device="cuda")

for step in range(12):
    labels.random_(0, 4096)
    log_probs = (features @ weight).log_softmax(dim=1)
    loss = -log_probs.gather(1, labels).mean()  # FORWARD
    labels.data[:4].fill_(-100 if step == 9 else 0)  # padding for the next batch
    loss.backward()  # CULPRIT
    with torch.no_grad():
        weight.add_(weight.grad, alpha=-0.01)
    weight.grad = None
print(loss.item())
