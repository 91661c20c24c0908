"""Mozilla TTS, Coqui TTS and Coqui Trainer (2019 to idiap's 0.4).

--> TIME: 2023-08-04 10:11:40 -- STEP: 40/405 -- GLOBAL_STEP: 850
  | > loss: 1.91000  (2.04000)
  | > grad_norm: tensor(7.1000, device='cuda:0')  (tensor(8.2500, device='cuda:0'))
"""

from collections.abc import Iterator

import numpy as np

from logdoctor.plugin import (
    Cause,
    Checkpoint,
    KnownError,
    Marker,
    NonFinite,
    Parser,
    Pattern,
    Readings,
    Role,
    Rows,
    Setting,
    Start,
    Stop,
    Tables,
    TracebackPart,
    merge,
    role_of,
)
from logdoctor_parsers._priority import Priority

_TRAINING, _EVALUATION, _EVALUATION_MEANS, _OTHER = range(4)


def _interpret(tables: Tables) -> Iterator[Rows]:
    """Sorts the `| > name: value` items into training and evaluation, by the heading above each."""
    blocks, items, old = tables["block"], tables["item"], tables["old_step"]
    sections = merge(
        blocks.assign(_section=_TRAINING),
        tables["evaluation"].assign(_section=_EVALUATION),
        old.drop(*old.names).assign(_section=_EVALUATION),
        tables["evaluation_means"].assign(_section=_EVALUATION_MEANS),
        tables["other_section"].assign(_section=_OTHER),
    )
    section = items.before(sections, "_section")
    training = section == _TRAINING
    # A paste can open inside a block, or inside the list of audio settings, which has the same shape.
    opening = items.where(np.isnan(section))
    if any(role_of(name) is Role.LOSS for name in opening.names):
        training |= np.isnan(section)
    steps = items.where(training)
    yield blocks
    yield old
    yield _unmask_norms(steps.assign(step=steps.before(blocks, "step")))
    yield items.where(section == _EVALUATION).meaning(Readings(validation=True, summary=True))
    yield items.where(section == _EVALUATION_MEANS).meaning(Readings(validation=True))


def _unmask_norms(steps: Rows) -> Rows:
    """Marks a norm of 0 as NaN, or as not measured where it never was anything else."""
    for name in steps.names:
        if role_of(name) is Role.GRAD_NORM:
            norm = steps[name]
            measured = np.logical_or.accumulate((norm > 0) | (steps.running_mean(name) > 0))
            steps = steps.hiding_nan(name, (norm == 0) & measured).placeholders(name, (norm == 0) & ~measured)
    return steps


PARSER = Parser(
    name="coqui",
    title="Coqui and Mozilla TTS",
    framework="PyTorch",
    shows="losses, grad norms and the scale every `print_step` steps; evaluation; checkpoints",
    hides="the steps between blocks; a NaN norm prints as 0",
    patterns=(
        Pattern(
            "block",
            r"(?:TIME: [\d-]{10} [\d:]{8} -- )?STEP: (?P<batch>\d+)/(?P<batches>\d+) -- GLOBAL[_ ]STEP: (?P<step>\d+)",
            Readings(progress="done"),
            cues=("-- global",),
            sample="   --> STEP: 15/405 -- GLOBAL_STEP: 825",
            reads={"batch": 15, "batches": 405, "step": 825},
        ),
        Pattern(
            "item",
            r"\| ?> (?=[\w./-]{1,80}:)",
            Readings(pairs="after"),
            cues=("| > ",),
            sample="     | > loss: 1.91000  (2.04000)",
            reads={"loss": 1.91},
            priority=Priority.GENERAL_CASE - 1,
        ),
        Pattern(
            "evaluation",
            r"(?:^|> )(?:EVALUATION|Validation)$|--> STEP: \d+(?![\d/])",
            Marker(),
            cues=("evaluation", "> validation", "--> step"),
            sample=" > EVALUATION ",
        ),
        Pattern(
            "evaluation_means", r"EVAL PERFORMANCE", Marker(), cues=("eval perf",), sample="  --> EVAL PERFORMANCE"
        ),
        Pattern(
            "other_section",
            r"TRAIN PERFORMACE.{0,80}|Setting up Audio Processor|DataLoader initialization|Training Environment:"
            r"|Synthesizing test sentences",
            Marker(),
            cues=("performace", "audio processor", "dataloader init", "training environment", "test sentences"),
            sample=" > Setting up Audio Processor...",
        ),
        Pattern(
            "old_step",
            r"\| > Step:(?P<batch>\d+)/(?P<batches>\d+) GlobalStep:(?P<step>\d+)",
            Readings(pairs="after"),
            cues=("globalstep",),
            sample="   | > Step:15/405  GlobalStep:825  PostnetLoss:0.21000  GradNorm:0.90000  LR:0.000100",
            reads={"batch": 15, "batches": 405, "step": 825, "PostnetLoss": 0.21, "GradNorm": 0.9, "LR": 0.0001},
        ),
        Pattern(
            "old_epoch",
            r"\| > EPOCH END -- GlobalStep:(?P<step>\d+)",
            Readings(pairs="after", summary=True),
            cues=("epoch end",),
            sample="   | > EPOCH END -- GlobalStep:1215  AvgPostnetLoss:0.20000",
            reads={"step": 1215, "AvgPostnetLoss": 0.2},
        ),
        Pattern(
            "checkpoint",
            r"(?:CHECKPOINT|BEST MODEL)(?: \([^()]{1,30}\))? : (?P<path>\S+?(?:_(?P<step>\d+))?\.pth(?:\.tar)?)(?=$| )",
            Checkpoint(),
            cues=("checkpoint :", "best model"),
            sample=" > BEST MODEL : run/best_model_8120.pth",
            reads={"path": "run/best_model_8120.pth", "step": 8120},
        ),
        Pattern(
            "start",
            r"Model has \d+ parameters",
            Start(),
            cues=("model has",),
            sample=" > Model has 28610065 parameters",
        ),
        Pattern(
            "restore",
            r"(?:Restoring|Continuing) from (?P<path>\S+\.pth\S*)|Model restored from step (?P<step>\d+)",
            Start(resumed=True),
            cues=("restoring from", "continuing from", "model restored"),
            sample=" > Restoring from best_model.pth ...",
            reads={"path": "best_model.pth"},
        ),
        Pattern(
            "precision",
            r"> Mixed precision: (?P<value>True|False)|Mixed precision mode is (?P<value>ON)",
            Setting("precision", {"True": "mixed", "ON": "fp16", "False": "fp32"}.get),
            cues=("mixed precision",),
            sample=" | > Mixed precision: True",
            reads={"value": "True"},
        ),
        Pattern(
            "interrupt",
            r"Keyboard interrupt detected",
            Stop(Cause.INTERRUPT),
            cues=("interrupt detected",),
            sample=" > Keyboard interrupt detected.",
        ),
        Pattern(
            "abandoned",
            r"! Run is (?:kept in|removed from) ",
            Stop(Cause.WRAPPER, "The trainer prints this after any exception or Ctrl-C."),
            cues=("run is kept", "run is removed"),
            sample=" ! Run is kept in runs/vits",
        ),
        Pattern(
            "test_sentence",
            r"!! Error creating Test Sentence",
            TracebackPart("ignored"),
            cues=("test sentence",),
            sample=" !! Error creating Test Sentence - 0",
        ),
        Pattern(
            "infinite_gradient",
            r"\| > Gradient is INF",
            NonFinite(role=Role.GRAD_NORM),
            cues=("gradient is inf",),
            sample=" | > Gradient is INF !!",
        ),
    ),
    errors=(
        # GlowTTS spends its first ten steps initialising layers, and computes no loss in them.
        KnownError(
            r"NaN loss with (?P<metric>\w+)",
            NonFinite(stops=True, first_possible_step=10),
            frame=r"glow_tts\.py",
            sample="RuntimeError:  [!] NaN loss with loss.",
            priority=Priority.SPECIAL_CASE,
        ),
        KnownError(
            r"NaN loss with (?:(?P<metric>\w+)|\{)|> Detected NaN",
            NonFinite(stops=True),
            sample="RuntimeError:  [!] NaN loss with decoder_loss.",
        ),
    ),
    interpret=_interpret,
    options={
        "fp32": "mixed_precision=False",
        "lr": "lr in the config",
        "clip": "grad_clip",
        "batch": "batch_size",
        "resume": "--continue_path with its folder; that takes the latest save, so move any later ones away",
        "log_more": "print_step=1",
    },
)
