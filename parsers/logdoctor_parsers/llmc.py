"""karpathy/llm.c (2025): the console and `main.log`.

step  120/19560 | loss 6.412345 (-1.21z)| norm 1.2041 (+0.33z)| lr 1.03e-04 | 301.20 ms | 48.1% bf16 MFU | 1740000 tok/s
"""

from collections.abc import Iterator

from logdoctor.plugin import NUMBER, Checkpoint, Parser, Pattern, Rows, Tables


def _interpret(tables: Tables) -> Iterator[Rows]:
    """Yields the steps, with the time under a name that gives its role and unit."""
    yield tables["step"].rename({"milliseconds": "step time (ms)"})


PARSER = Parser(
    name="llmc",
    title="llm.c",
    shows="loss, grad norm, rate and time at every step",
    hides="checkpoint paths",
    patterns=(
        Pattern(
            "step",
            rf"step (?P<step>\d+)/(?P<total>\d+) \| loss (?P<loss>{NUMBER}) \(\S+z\)\| norm "
            rf"(?P<norm>{NUMBER}) \(\S+z\)\| "
            rf"lr (?P<lr>{NUMBER}) \| (?P<milliseconds>{NUMBER}) ms",
            cues=("z)| norm",),
            sample="step  120/19560 | loss 6.412345 (+nanz)| norm 1.2041 (+nanz)| lr 1.03e-04 | 301.20 ms "
            "| 48.1% bf16 MFU",
            reads={
                "step": 120,
                "total": 19560,
                "loss": 6.412345,
                "norm": 1.2041,
                "lr": 0.000103,
                "milliseconds": 301.2,
            },
        ),
        Pattern(
            "file_line",
            rf"^s:(?P<step>\d+) (?:trl:(?P<loss>{NUMBER}) lr:(?P<lr>{NUMBER}) norm:(?P<norm>{NUMBER})"
            rf"|tel:(?P<val_loss>{NUMBER}))",
            cues=("trl:", "tel:"),
            sample="s:119 trl:6.4123 lr:0.000103 norm:1.20",
            reads={"step": 119, "loss": 6.4123, "lr": 0.000103, "norm": 1.2},
        ),
        Pattern(
            "checkpoint",
            r"Writing checkpoint at step (?P<step>\d+)",
            Checkpoint(),
            cues=("writing checkpoint",),
            sample="Writing checkpoint at step 5000",
            reads={"step": 5000},
        ),
    ),
    interpret=_interpret,
    options={"lr": "-l", "warmup": "-u", "batch": "-b", "trace_nan": "a test of each kernel's output"},
)
