"""Measures what `logdoctor run --trace-nan` costs a small transformer, in CPU time per training step.

Needs torch, and compares with sherlorch if that is installed. Each variant trains in a process of its own. They take
turns, one step at a time, so that a busy machine slows all alike.
"""

import argparse
import contextlib
import importlib.util
import multiprocessing
import os
import resource
import statistics
import sys
import time

import torch
import torch._dynamo  # Optimizers import it. Once here is quicker than once in each process.

from logdoctor.run.tracing import INJECTED_FOLDER

LAYERS, WIDTH, HEADS, VOCABULARY = 4, 256, 4, 1000
WARM_UP_STEPS = 2
FIRST_TRACED_STEP = {"before --trace-from": 10**9, "tracing": 1}


def train(variant, shape, connection):
    """Trains one step for each request, and answers with its CPU time, its loss and the peak memory."""
    around_step = contextlib.nullcontext
    if variant in FIRST_TRACED_STEP:
        os.environ["LOGDOCTOR_TRACE_FROM"] = str(FIRST_TRACED_STEP[variant])
        sys.path.insert(0, str(INJECTED_FOLDER))
        importlib.import_module("logdoctor_tracer.hooks").install()
    elif variant == "sherlorch":
        around_step = importlib.import_module("sherlorch").trace
    torch.manual_seed(0)
    layers = [torch.nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, 0.0, batch_first=True) for _ in range(LAYERS)]
    model = torch.nn.Sequential(torch.nn.Embedding(VOCABULARY, WIDTH), *layers, torch.nn.Linear(WIDTH, VOCABULARY))
    optimizer = torch.optim.AdamW(model.parameters())
    while connection.recv():
        started = time.process_time()
        tokens = torch.randint(VOCABULARY, shape)
        optimizer.zero_grad()
        with around_step():
            loss = torch.nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
            loss.backward()
        optimizer.step()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        connection.send((time.process_time() - started, loss.item(), peak))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--tokens", type=int, default=64)
    options = parser.parse_args()
    torch.set_num_threads(1)
    variants = ["plain", *FIRST_TRACED_STEP, *(["sherlorch"] if importlib.util.find_spec("sherlorch") else [])]
    context = multiprocessing.get_context("fork")
    connections = {}
    for variant in variants:
        connections[variant], theirs = context.Pipe()
        context.Process(target=train, args=(variant, (options.batch, options.tokens), theirs), daemon=True).start()
    answers = {variant: [] for variant in variants}
    for _ in range(WARM_UP_STEPS + options.steps):
        for variant, connection in connections.items():
            connection.send(True)
            answers[variant].append(connection.recv())
    plain_seconds, plain_losses, _ = zip(*answers["plain"][WARM_UP_STEPS:], strict=True)
    for variant in variants:
        seconds, losses, peaks = zip(*answers[variant][WARM_UP_STEPS:], strict=True)
        ratio = statistics.median(own / plain for own, plain in zip(seconds, plain_seconds, strict=True))
        print(
            f"{variant:20} {statistics.median(seconds) * 1000:5.0f} ms  {ratio:.2f}x  "
            f"same losses: {losses == plain_losses}  "
            f"peak memory, end over halfway: {peaks[-1] / peaks[len(peaks) // 2]:.2f}"
        )


if __name__ == "__main__":
    main()
