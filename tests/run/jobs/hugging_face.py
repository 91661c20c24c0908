"""The Hugging Face Trainer, with accumulated gradients and a tiny GPT-2."""

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments


class Activation(torch.nn.Module):
    def forward(self, h):
        return (h.square() * (trainer.state.global_step != 3)).sqrt()  # origin


torch.manual_seed(0)
model = GPT2LMHeadModel(GPT2Config(vocab_size=20, n_positions=8, n_embd=8, n_layer=2, n_head=2))
model.transformer.h[1].mlp.act = Activation()
data = [{"input_ids": tokens, "labels": tokens} for tokens in torch.randint(20, (64, 8))]
arguments = TrainingArguments(
    "out", max_steps=6, gradient_accumulation_steps=2, logging_steps=1, save_steps=3, report_to=[], use_cpu=True
)
trainer = Trainer(model, arguments, train_dataset=data)
trainer.train()
