"""ESPnet2 (2026). Non-finite values are left out of the means, so the warnings are the evidence.

3epoch:train:101-200batch: iter_time=1.200e-04, loss=48.120, grad_norm=91.200, loss_scale=6.554e+04
"""

from logdoctor.plugin import Average, Finish, NonFinite, Parser, Pattern, Readings, Role, Start

_RESULTS = r"(?<!\d)(?P<epoch>\d{1,9})epoch results:"
# The means come first. The rest begins with a duration in words, as in `time=41 minutes and 3.2 seconds`.
_MEANS = r"(?P<pairs>(?:(?!time=)[\w/.-]{1,80}=[^ ,]{1,30},? ?){1,100}+)[^\[]{0,300}"

PARSER = Parser(
    name="espnet",
    title="ESPnet2",
    framework="PyTorch",
    shows="window means of loss, grad norm and scale; skipped steps",
    hides="the global step, and single values",
    patterns=(
        Pattern(
            "batches",
            r"(?P<epoch>\d{1,9})epoch:train:\d+-(?P<batch>\d+)batch:",
            Readings(pairs="after", average=Average.WINDOW, roles={"iter_time": Role.OTHER}),
            cues=("epoch:train",),
            sample="INFO: 3epoch:train:101-200batch: iter_time=1.200e-04, loss=48.120, grad_norm=91.200, "
            "train_time=0.412",
            reads={
                "epoch": 3,
                "batch": 200,
                "iter_time": 0.00012,
                "loss": 48.12,
                "grad_norm": 91.2,
                "train_time": 0.412,
            },
        ),
        Pattern(
            "validation",
            rf"\[valid\] (?<={_RESULTS} \[train\] [^\[]{{1,3000}}\[valid\] ){_MEANS}",
            Readings(validation=True),
            cues=("epoch results",),
            sample="3epoch results: [train] loss=47.010, [valid] loss=39.800, acc=0.712, time=1 minute and 2 seconds",
            reads={"epoch": 3, "loss": 39.8, "acc": 0.712},
        ),
        Pattern(
            "results",
            rf"{_RESULTS} \[train\] {_MEANS}",
            Readings(summary=True),
            cues=("epoch results",),
            sample="3epoch results: [train] loss=47.010, time=41 minutes and 3.2 seconds, total_count=600",
            reads={"epoch": 3, "loss": 47.01},
        ),
        Pattern(
            "skip",
            r"The grad norm is (?:nan|inf)\. Skipping updating",
            NonFinite(role=Role.GRAD_NORM, skipped=True),
            cues=("skipping updating",),
            sample="The grad norm is nan. Skipping updating the model.",
        ),
        Pattern(
            "all_invalid",
            r"The gradients at all steps are invalid",
            NonFinite(role=Role.GRAD_NORM, stops=True),
            cues=("are invalid",),
            sample="The gradients at all steps are invalid in this epoch. Something seems wrong.",
        ),
        Pattern(
            "resume",
            r"The training was resumed using (?P<path>\S+)",
            Start(resumed=True),
            cues=("was resumed",),
            sample="The training was resumed using exp/checkpoint.pth",
            reads={"path": "exp/checkpoint.pth"},
        ),
        Pattern(
            "finish",
            r"The training was finished at",
            Finish(),
            cues=("was finished",),
            sample="The training was finished at 50 epochs",
        ),
    ),
    options={
        "fp32": "use_amp: false",
        "lr": "optim_conf.lr",
        "clip": "grad_clip",
        "warmup": "scheduler_conf.warmup_steps",
        "resume": "--resume true",
    },
)
