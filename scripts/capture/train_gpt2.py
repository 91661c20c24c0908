"""A tiny GPT-2 learns to count under the Hugging Face Trainer. The case named on the command line plants the fault."""

import shutil
import socket
import sys
import time
from pathlib import Path
from typing import Any

import torch
from transformers import (
    GPT2Config,
    GPT2LMHeadModel,
    Trainer,
    TrainerCallback,
    TrainingArguments,
    get_linear_schedule_with_warmup,
    set_seed,
)

CASE = sys.argv[1]
STEPS = 120 if CASE == "trainer-nan" else 300


class Fault(TrainerCallback):
    def on_step_begin(self, args: Any, state: Any, control: Any, **objects: Any) -> None:
        if CASE == "slowdown":
            time.sleep(0.15 if state.global_step < 170 else 0.45)
        if CASE == "trainer-nan" and state.global_step == 82:
            objects["model"].transformer.ln_f.weight.data[0] = float("inf")


socket.gethostname = lambda: "node01"  # event files are named after the host
set_seed(0)
rows = (torch.randint(64, (2400, 1)) + torch.randint(1, 4, (2400, 16)).cumsum(1)) % 64
config = GPT2Config(vocab_size=64, n_positions=16, n_embd=32, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0)
model = GPT2LMHeadModel(config)
optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
# The fault: a schedule for 120 steps in a run of 300.
schedule = get_linear_schedule_with_warmup(optimizer, 20, 120 if CASE == "lr-schedule" else STEPS)
arguments = TrainingArguments(
    "out",
    max_steps=STEPS,
    per_device_train_batch_size=16,
    logging_steps=5,
    save_steps=STEPS // 3,
    use_cpu=True,
    report_to="tensorboard" if CASE == "trainer-nan" else "none",
)
data = [{"input_ids": row, "labels": row} for row in rows]
Trainer(model, arguments, train_dataset=data, optimizers=(optimizer, schedule), callbacks=[Fault()]).train()

if CASE == "trainer-nan":
    for file in [*Path("out").rglob("events.out.*"), *Path("out").rglob("trainer_state.json")]:
        folder = Path("kept", file.parent.name if file.suffix == ".json" else "runs")
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder)
