# expect healthy:
# A Trainer with mixed precision, and loader workers that are forked after CUDA has started.
import lightning
import torch


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(64, 256), torch.nn.GELU(), torch.nn.Linear(256, 10)
        )

    def training_step(self, batch, _index):
        return torch.nn.functional.cross_entropy(self.layers(batch[0]), batch[1])

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=1e-3)


torch.manual_seed(0)
samples = torch.utils.data.TensorDataset(torch.randn(512, 64), torch.randint(10, (512,)))
model = Classifier()
lightning.Trainer(
    accelerator="gpu",
    devices=1,
    max_epochs=2,
    precision="bf16-mixed",
    deterministic=True,
    barebones=True,
).fit(model, torch.utils.data.DataLoader(samples, 32, num_workers=2, pin_memory=True))
print(sum(weights.sum().item() for weights in model.parameters()))
