"""NVIDIA/waveglow, flowtron and radtts (`train.py`): the step, a colon, a tab and the loss.

8000:	-5.123456789
"""

from logdoctor.plugin import Parser, Pattern, Readings, Start
from logdoctor_parsers._priority import Priority

PARSER = Parser(
    name="waveglow",
    title="WaveGlow",
    shows="the loss at every step, checkpoints",
    hides="grad norm, learning rate, step time",
    patterns=(
        Pattern(
            "step",
            r"(?:^|(?<=[\d.] )|(?<=nan |inf ))(?P<step>\d{1,12}): (?P<loss>-?\d{1,40}\.\d{6,12}|-?nan|-?inf)(?=$| )",
            cues=("0: 0.", "0: 00", "0: -0", "0: nan", "0: inf", "0: -inf"),
            sample="8000:\t-5.123456789",
            reads={"step": 8000, "loss": -5.123456789},
            priority=Priority.LAST_RESORT,
        ),
        Pattern(
            "radtts_step",
            r"iter: (?P<step>\d+) \((?P<step_time>\d+\.\d+) s\) \|",
            Readings(pairs="after"),
            cues=("0 s) |",),
            sample="iter: 810  (0.61 s)  |  lr: 0.0001  |  loss_mel: -1.250  |  loss_ctc: 0.400",
            reads={"step": 810, "step_time": 0.61, "lr": 0.0001, "loss_mel": -1.25, "loss_ctc": 0.4},
        ),
        Pattern("banner", r"^output directory \S+$", Start(), cues=("output directory",), sample="output directory ck"),
    ),
    options={
        "fp32": '"fp16_run": false in config.json',
        "lr": '"learning_rate" in config.json',
        "batch": '"batch_size" in config.json',
        "resume": '"checkpoint_path" in config.json',
    },
)
