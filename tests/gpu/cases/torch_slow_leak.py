# expect: verdict=leak user=unprivileged
# says: Tensors grew steadily
# never: names no line
# One line keeps 16 MiB a step. A larger evaluation pass, which keeps nothing, is what makes the
# pools grow.
import torch
from torch import nn

model = nn.Sequential(nn.Linear(1024, 8192), nn.GELU(), nn.Linear(8192, 1024)).cuda()
optimizer = torch.optim.AdamW(model.parameters())
history = []
for step in range(300):
    if step % 50 == 49:
        with torch.no_grad():
            model(torch.randn(16384, 1024, device="cuda"))
    with torch.autocast("cuda", torch.bfloat16):
        y = model(torch.randn(4096, 1024, device="cuda"))
    y.float().square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    history.append(y.detach().float())  # NAMED
torch.cuda.synchronize()
