"""A plain PyTorch loop that times its steps and its loader. Reading a sample sleeps, as slow storage would."""

import sys
import time

import torch
from torch.utils.data import DataLoader, Dataset

CASE = sys.argv[1]
STEPS, BATCH = 300, 16


class Samples(Dataset):
    def __init__(self) -> None:
        self.inputs = torch.randn(STEPS * BATCH, 20)
        self.labels = (self.inputs @ torch.randn(20, 5)).argmax(1)

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        step = index // BATCH + 1
        is_slow = step > 180 if CASE == "slowdown-data-wait" else 180 < step <= 192
        time.sleep((0.015 if CASE == "slowdown-data-wait" else 0.07) if is_slow else 0.0003)
        return self.inputs[index], self.labels[index]


torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(20, 64), torch.nn.ReLU(), torch.nn.Linear(64, 5))
optimizer = torch.optim.Adam(model.parameters(), lr=2e-3)
began = time.perf_counter()
for step, (inputs, labels) in enumerate(DataLoader(Samples(), batch_size=BATCH), start=1):
    data_time = time.perf_counter() - began
    loss = torch.nn.functional.cross_entropy(model(inputs), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    time.sleep(0.08)  # the time that a model of real size would compute
    step_time = time.perf_counter() - began
    if step % 2 == 0:
        print(f"step {step}/{STEPS}  loss: {loss.item():.4f}  step_time: {step_time:.3f}  data_time: {data_time:.3f}")
    began = time.perf_counter()
print("Training finished.")
