"""Small made-up logs, each with the rule that it fires and the advice that the release gave for it."""

import math
from typing import NamedTuple

NAN = math.nan
FALLING = [(1 + 2 * math.exp(-step / 15)) * (1 + 0.01 * math.sin(7 * step)) for step in range(100)]


class Case(NamedTuple):
    rule: str
    advice: set[str]
    log: str


def steps(losses, first=0, interval=1, **others):
    """Returns a line for each loss. Each further keyword is a metric, with a value for each line."""
    return "".join(
        f"step {first + index * interval} | loss {loss:.6g}"
        + "".join(f" | {name} {values[index]:.6g}" for name, values in others.items())
        + "\n"
        for index, loss in enumerate(losses)
    )


def validated(validation_losses):
    """Returns a falling training loss, with an evaluation after every ten steps."""
    return "".join(
        steps(FALLING[10 * index : 10 * index + 10], first=10 * index) + f"step {10 * index + 9} | val_loss {loss}\n"
        for index, loss in enumerate(validation_losses)
    )


def traceback(error):
    return f'Traceback (most recent call last):\n  File "train.py", line 61, in main\n    run(batch)\n{error}\n'


def gpu_memory(allocated, reserved):
    return traceback(
        "RuntimeError: CUDA out of memory. Tried to allocate 512.00 MiB (GPU 0; 10.76 GiB total capacity; "
        f"{allocated:.2f} GiB already allocated; 21.00 MiB free; {reserved:.2f} GiB reserved in total by PyTorch)"
    )


TRAINING = steps(FALLING[:30])
DIVERGING = steps(FALLING + [6, 6.4] * 15)
OVERFLOWS = "".join(
    f"Gradient overflow.  Skipping step, loss scaler 0 reducing loss scale to {2.0**power}\n"
    for power in range(15, -9, -1)
)

CASES = {
    "a sudden NaN": Case(
        "first-nan",
        {"resume-from-checkpoint", "inspect-data", "find-operation"},
        TRAINING + "Saving checkpoint to out/step_29.pt\n" + steps([*FALLING[30:40], NAN, NAN, NAN], first=30),
    ),
    "NaN after norms that overflowed": Case(
        "first-nan",
        {"check-precision"},
        steps([*FALLING[:60], NAN, NAN, NAN], grad_norm=[1] * 30 + [math.inf] + [1] * 29 + [NAN] * 3),
    ),
    "NaN from the start": Case("first-nan", {"check-inputs"}, steps([NAN] * 5)),
    "a named operation": Case(
        "first-nan",
        {"guard-operation"},
        TRAINING + traceback("RuntimeError: Function 'SqrtBackward0' returned nan values in its 0th output."),
    ),
    "a collapsing scale": Case("loss-scale-collapse", {"leave-fp16", "keep-scale-floor"}, TRAINING + OVERFLOWS),
    "a norm that stays huge": Case(
        "grad-explosion", {"lower-lr", "clip-gradients"}, steps(FALLING[:60], grad_norm=[2, 2.2] * 20 + [9e4, 8e4] * 10)
    ),
    "an absurd first norm": Case(
        "grad-explosion", {"check-initialisation"}, steps([5, 4, 3], grad_norm=[4e12, 3e11, 8e11])
    ),
    "divergence despite clipping": Case("loss-divergence", {"skip-bad-steps"}, "max_grad_norm=1.0\n" + DIVERGING),
    "worse after resuming": Case(
        "loss-divergence",
        {"check-resume"},
        steps(FALLING) + "Resuming from checkpoint last.pt\n" + steps([9, 9.1] * 10, first=80),
    ),
    "a spike": Case("loss-spike", {"inspect-data"}, steps([*FALLING[:60], 90, *FALLING[61:]])),
    "NaN in validation": Case("validation-nan", {"inspect-validation"}, validated([2, 1.5, NAN, NAN])),
    "validation that turns up": Case(
        "overfitting", {"use-best-checkpoint", "regularise"}, validated([2, 1.5, 1.3, 1.5, 1.7, 1.9, 2.2, 2.5, 2.8])
    ),
    "a loss of 0": Case(
        "not-learning", {"check-labels"}, steps(FALLING[:30] + [0] * 20, grad_norm=[1] * 30 + [0] * 20)
    ),
    "a flat loss": Case(
        "not-learning", {"check-optimizer", "overfit-one-batch"}, steps([2.302, 2.304, 2.303] * 20, interval=50)
    ),
    "a rate that never stops rising": Case(
        "lr-schedule",
        {"fix-schedule"},
        steps(FALLING + [50, 80] * 20, lr=[step / 140 for step in range(1, 141)]) + "Training finished.\n",
    ),
    "slower steps": Case("slowdown", {"find-slowdown"}, steps(FALLING, step_time=[1, 1.02] * 25 + [4, 4.1] * 25)),
    "waiting for data": Case(
        "slowdown",
        {"speed-up-loading"},
        steps(FALLING, step_time=[1, 1.02] * 25 + [4, 4.1] * 25, data_time=[0.01] * 50 + [3, 3.1] * 25),
    ),
    "fragmented GPU memory": Case("out-of-memory", {"smaller-batch", "defragment"}, TRAINING + gpu_memory(6.5, 9.8)),
    "a shared GPU": Case("out-of-memory", {"free-gpu"}, TRAINING + gpu_memory(1.5, 1.6)),
    "one huge array": Case(
        "out-of-memory",
        {"check-shapes"},
        TRAINING
        + traceback(
            "numpy._core._exceptions._ArrayMemoryError: Unable to allocate 41.0 GiB for an array with shape "
            "(74000, 74000) and data type float64"
        ),
    ),
    "too little shared memory": Case(
        "out-of-memory",
        {"more-shared-memory"},
        TRAINING
        + traceback(
            "RuntimeError: DataLoader worker (pid 4250) is killed by signal: Bus error. It is possible that "
            "dataloader's workers are out of shared memory. Please try to raise your shared memory limit."
        ),
    ),
    "a bare kill": Case("killed", {"more-host-memory", "fewer-workers", "find-leak"}, TRAINING + "Killed\n"),
    "a time limit": Case(
        "killed", {"more-time"}, TRAINING + "=>> PBS: job killed: walltime 3620 exceeded limit 3600\n"
    ),
    "pre-emption": Case(
        "killed",
        {"requeue"},
        TRAINING + "slurmstepd: error: *** JOB 812 ON node07 CANCELLED AT 2024-03-04T10:11:12 DUE TO PREEMPTION ***\n",
    ),
    "a closed terminal": Case(
        "killed",
        {"use-tmux"},
        TRAINING
        + traceback("torch.distributed.elastic.multiprocessing.api.SignalException: Process 4200 got signal: 1"),
    ),
    "a crash loop": Case("crash", {"fix-error", "stop-restarting"}, (TRAINING + traceback("KeyError: 'label'")) * 4),
    "a traceback that is cut off": Case("crash", {"find-error"}, TRAINING + traceback("")),
    "a segmentation fault": Case(
        "crash", {"trace-native-crash", "check-extensions"}, TRAINING + "Segmentation fault (core dumped)\n"
    ),
    "a full disk": Case("crash", {"free-disk"}, TRAINING + traceback("OSError: [Errno 28] No space left on device")),
    "a device assert": Case(
        "crash",
        {"check-indices", "run-blocking"},
        TRAINING + traceback("RuntimeError: CUDA error: device-side assert triggered"),
    ),
    "a hardware fault": Case(
        "crash", {"avoid-node"}, TRAINING + traceback("RuntimeError: CUDA error: uncorrectable ECC error encountered")
    ),
    "an error that NaN often causes": Case(
        "crash",
        {"check-finite"},
        TRAINING + traceback("RuntimeError: all elements of input should be between 0 and 1"),
    ),
    "a collective that timed out": Case(
        "distributed-failure",
        {"check-silent-rank", "check-collectives"},
        TRAINING + "[E ProcessGroupNCCL.cpp:563] [Rank 3] Watchdog caught collective operation timeout: "
        "WorkNCCL(SeqNum=9100, OpType=ALLREDUCE, Timeout(ms)=600000) ran for 600021 milliseconds before timing out.\n",
    ),
    "a lost peer": Case(
        "distributed-failure",
        {"debug-network"},
        TRAINING + traceback("RuntimeError: NCCL error in: ProcessGroupNCCL.cpp:1275, unhandled system error"),
    ),
}
