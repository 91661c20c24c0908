"""Keras 1 to 3. The loss is the mean since the epoch began.

1875/1875 [==============================] - 14s 7ms/step - loss: 0.3010 - val_loss: 0.2810
1875/1875 ━━━━━━━━━━━━━━━━━━━━ 14s 7ms/step - accuracy: 0.9100 - loss: 3.0100e-04
"""

from collections.abc import Iterator

import numpy as np

from logdoctor.plugin import (
    Average,
    Checkpoint,
    Marker,
    NonFinite,
    Parser,
    Pattern,
    Readings,
    Rows,
    Tables,
    changes,
    last_frames,
    number_steps,
)
from logdoctor_parsers.tqdm import with_epoch_headers


def _interpret(tables: Tables) -> Iterator[Rows]:
    frames = last_frames(with_epoch_headers(tables["bar"], tables), "epoch", "batch", "batches")
    # A bar with another total than its epoch's first one comes from `evaluate`.
    first = frames.where(changes(frames["epoch"]))
    evaluating = frames["batches"] != frames.before(first, "batches")
    evaluating &= frames.has("batches") & ~np.isnan(frames.before(first, "batches"))
    yield frames.where(evaluating).drop("batch", "batches").meaning(Readings(validation=True, summary=True))
    frames = frames.where(~evaluating)
    counts_samples = len(tables["samples"]) or not any(name.endswith("/step") for name in frames.names)
    frames = frames.drop("batch", "batches") if counts_samples else number_steps(frames, first_epoch=1)
    yield frames
    # The callback counts batches from 0. The bar before it may be the last epoch's, and the one after is drawn as full.
    stops = with_epoch_headers(tables["terminate"], tables)
    passed = np.where(stops["epoch"] == 1, 0, (stops["epoch"] - 1) * stops.before(frames, "batches"))
    step = passed + stops["_batch"] + 1
    yield stops.assign(step=step).drop("step", where=np.isnan(step) | bool(counts_samples))


PARSER = Parser(
    name="keras",
    title="Keras",
    shows="the running mean of the loss, validation",
    hides="spikes, the grad norm and the scale",
    patterns=(
        Pattern(
            "bar",
            r"(?<![\d/])(?P<batch>\d+)/(?:(?P<batches>\d+) (?:\[[=>.]{1,60}\] -|[━─]{1,60}|-)|Unknown(?: -)?) "
            r"(?:ETA: )?\d[\d:]*s?(?= )",
            Readings(pairs="after", average=Average.RUNNING),
            cues=("/step", "] - 0", "] - eta", "0s - "),
            sample="1875/1875 [==============================] - 14s 7ms/step - loss: 0.3010 - val_loss: 0.2810",
            reads={"batch": 1875, "batches": 1875, "ms/step": 7, "loss": 0.301, "val_loss": 0.281},
        ),
        Pattern(
            "samples",
            r"Train on \d+ samples",
            Marker(),
            cues=("train on 0",),
            sample="Train on 8789 samples, validate on 977",
        ),
        Pattern(
            "checkpoint",
            r"Epoch (?P<epoch>\d+): (?:\w+ improved from \S+ to \S+ )?saving model to (?P<path>\S+)",
            Checkpoint(),
            cues=("saving model",),
            sample="Epoch 3: val_loss improved from 0.31 to 0.28, saving model to best.keras",
            reads={"epoch": 3, "path": "best.keras"},
        ),
        Pattern(
            "terminate",
            r"Batch (?P<_batch>\d+): Invalid loss, terminating training",
            NonFinite(stops=True),
            cues=("invalid loss",),
            sample="Batch 411: Invalid loss, terminating training",
            reads={"_batch": 411},
        ),
    ),
    interpret=_interpret,
    options={
        "fp32": 'the policy "float32"',
        "bf16": 'the policy "mixed_bfloat16" instead of "mixed_float16"',
        "lr": "the optimizer's learning_rate",
        "clip": "the optimizer's global_clipnorm",
        "batch": "batch_size",
        "trace_nan": "tf.debugging.enable_check_numerics(), or jax_debug_nans on JAX",
    },
)
