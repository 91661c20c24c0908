"""Lightning, which runs the forward and backward passes inside the optimizer's step."""

import lightning
import torch


class Frontend(torch.nn.Module):
    def forward(self, x):
        return x.abs().log()  # origin


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.frontend = Frontend()
        self.head = torch.nn.Linear(4, 1)

    def training_step(self, x):
        return self.head(self.frontend(x)).square().mean()

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


torch.manual_seed(0)
data = torch.randn(24, 4)
data[13] = 0
saving = lightning.pytorch.callbacks.ModelCheckpoint("out", every_n_train_steps=3, save_top_k=-1)
trainer = lightning.Trainer(max_epochs=1, accelerator="cpu", logger=False, callbacks=[saving])
trainer.fit(Model(), torch.utils.data.DataLoader(data, batch_size=4))
