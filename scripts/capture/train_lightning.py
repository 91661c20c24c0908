"""A small classifier under Lightning. The case named on the command line plants the fault."""

import shutil
import sys
from pathlib import Path

import lightning
import torch
from lightning.pytorch.callbacks import TQDMProgressBar
from lightning.pytorch.loggers import CSVLogger
from torch.utils.data import DataLoader, TensorDataset

CASE = sys.argv[1]
BATCH = 32


class Classifier(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.net = torch.nn.Sequential(torch.nn.Linear(64, 32), torch.nn.ReLU(), torch.nn.Linear(32, 5))

    def training_step(self, batch: list[torch.Tensor], index: int) -> torch.Tensor:
        images, labels = batch
        if CASE == "lightning-nan" and self.global_step == 72:
            images = images / 0
        # The crash: the last batch of an epoch is smaller than BATCH.
        loss = torch.nn.functional.cross_entropy(self.net(images.view(BATCH, -1)), labels)
        self.log("train_loss", loss, prog_bar=True, on_epoch=CASE != "crash")
        return loss

    def validation_step(self, batch: list[torch.Tensor], index: int) -> None:
        images, labels = batch
        self.log("val_loss", torch.nn.functional.cross_entropy(self.net(images.flatten(1)), labels), prog_bar=True)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=5e-3)


def loader(count: int) -> DataLoader:
    images = torch.randn(count, 8, 8)
    return DataLoader(TensorDataset(images, images[:, 0, :5].argmax(1)), batch_size=BATCH)


lightning.seed_everything(0)
trainer = lightning.Trainer(
    max_epochs=4,
    accelerator="cpu",
    logger=CSVLogger("."),
    log_every_n_steps=5,
    callbacks=[TQDMProgressBar()],
)
train_loader, val_loader = loader(5000 if CASE == "crash" else 30 * BATCH), loader(BATCH)
trainer.fit(Classifier(), train_loader, val_loader)
Path("kept").mkdir()
shutil.copy(Path(trainer.log_dir, "metrics.csv"), "kept")
