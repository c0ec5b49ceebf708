# expect healthy healthy+watched healthy+watched+fused:
# Training in float16, with a scale so high that the first steps overflow. It logs the gradient's
# norm, which is then NaN.
import sys

import torch

torch.manual_seed(0)
torch.use_deterministic_algorithms(True, warn_only=True)
layer = torch.nn.TransformerEncoderLayer(128, 4, 256, dropout=0, batch_first=True).cuda()
mask = torch.nn.Transformer.generate_square_subsequent_mask(32, device="cuda")
optimizer = torch.optim.AdamW(layer.parameters(), fused="fused" in sys.argv)
scaler = torch.amp.GradScaler(init_scale=2.0**34, growth_interval=5)
batch = torch.randn(8, 32, 128, device="cuda")
for _ in range(60):
    with torch.autocast("cuda", torch.float16):
        loss = layer(batch, mask).float().square().mean()
    optimizer.zero_grad()
    scaler.scale(loss).backward()
    scaler.unscale_(optimizer)
    norm = torch.nn.utils.clip_grad_norm_(layer.parameters(), 1)
    scaler.step(optimizer)
    scaler.update()
    print(loss.item(), norm.item())
