"""VITS (2021), so-vits-svc and RVC. The losses are a bare list, with the step and the rate at its end.

[2.512, 2.301, 5.120, 21.41, 1.702, 1.512, 9200, 0.000199]
"""

from collections.abc import Iterator

from logdoctor.plugin import NUMBER, Checkpoint, Marker, Parser, Pattern, Readings, Role, Rows, Tables, merge

_LOSSES = rf"(?P<cells>(?:{NUMBER}, ){{3,11}}{NUMBER})"
_FIRST_TERMS = ("loss_disc", "loss_gen", "loss_fm", "loss_mel")
_VITS_TERMS = (*_FIRST_TERMS, "loss_dur", "loss_kl")
_SO_VITS_TERMS = (*_FIRST_TERMS, "loss_kl")


def _interpret(tables: Tables) -> Iterator[Rows]:
    """Yields the lists of losses with their terms named, and RVC's losses with the step from the line above."""
    lists = merge(tables["list"], tables["labelled_list"])
    names = _term_names(len([name for name in lists.names if name.startswith("#")]))
    yield lists.rename({f"#{column}": name for column, name in enumerate(names)})
    steps, losses = tables["rvc_step"], tables["rvc_losses"]
    if len(losses):
        yield steps.meaning(Readings())
        yield losses.assign(step=losses.before(steps, "step"))


def _term_names(count: int) -> tuple[str, ...]:
    """Returns the names of a list of that many losses. Those that an unknown fork adds get numbers."""
    for terms in (_VITS_TERMS, _SO_VITS_TERMS):
        if len(terms) == count:
            return terms
    return (*_FIRST_TERMS, *(f"loss {column + 1}" for column in range(len(_FIRST_TERMS), count)))


PARSER = Parser(
    name="vits",
    title="VITS, so-vits-svc, RVC",
    framework="PyTorch",
    shows="each loss term and the rate",
    hides="grad norms, which go only to TensorBoard",
    patterns=(
        Pattern(
            "list",
            rf"(?:^|(?<=INFO )|INFO:[^\s:]{{1,60}}+:)\[{_LOSSES}, (?P<step>\d+), (?P<lr>\d(?:\.\d+)?e-\d+|\d\.\d+)\]",
            Readings(default_role=Role.LOSS),
            cues=("0, 0.0", "0, 0e-"),
            sample="ljs\tINFO\t[2.512, 2.301, 5.120, 21.41, 1.702, 1.512, 9200, 0.000199]",
            reads={
                "step": 9200,
                "lr": 0.000199,
                "#0": 2.512,
                "#1": 2.301,
                "#2": 5.12,
                "#3": 21.41,
                "#4": 1.702,
                "#5": 1.512,
            },
        ),
        Pattern(
            "labelled_list",
            rf"Losses: \[{_LOSSES}\], step: (?P<step>\d+), lr: (?P<lr>{NUMBER})(?:, reference_loss: {NUMBER})?",
            Readings(default_role=Role.LOSS),
            cues=("losses: [",),
            sample="Losses: [2.512, 2.301, 5.120, 21.41, 1.512], step: 9200, lr: 0.000099, reference_loss: 32.855",
            reads={"step": 9200, "lr": 9.9e-5, "#0": 2.512, "#1": 2.301, "#2": 5.12, "#3": 21.41, "#4": 1.512},
        ),
        Pattern(
            "rvc_step",
            r"\[(?P<step>\d+), (?P<lr>\d(?:\.\d+)?e-\d+|\d\.\d+)\]$",
            Marker(),
            cues=("0, 0.0", "0, 0e-"),
            sample="[9200, 0.000099]",
            reads={"step": 9200, "lr": 9.9e-5},
        ),
        Pattern(
            "rvc_losses",
            r"(?P<pairs>loss_disc=\S{1,40} loss_gen=\S{1,40} loss_fm=.{0,120})",
            cues=("loss_disc=",),
            sample="loss_disc=2.512, loss_gen=2.301, loss_fm=5.120,loss_mel=21.410, loss_kl=1.512",
            reads={"loss_disc": 2.512, "loss_gen": 2.301, "loss_fm": 5.12, "loss_mel": 21.41, "loss_kl": 1.512},
        ),
        # "iteration" is the epoch here; the step is in the file name.
        Pattern(
            "generator_saved",
            r"state at (?:iteration|epoch) (?P<epoch>\d+) to (?P<path>\S*(?<![^\s/\\])G_(?P<step>\d+)\.pth)",
            Checkpoint(),
            cues=("g_00", "g_0."),
            sample="Saving model and optimizer state at iteration 12 to logs/ljs/G_9000.pth",
            reads={"epoch": 12, "path": "logs/ljs/G_9000.pth", "step": 9000},
        ),
        Pattern(
            "discriminator_saved",
            r"state at (?:iteration|epoch) \d+ to \S*(?<![^\s/\\])D_\d+\.pth",
            Marker(),
            cues=("d_00", "d_0."),
            sample="Saving model and optimizer state at iteration 12 to logs/ljs/D_9000.pth",
        ),
    ),
    interpret=_interpret,
    options={"fp32": "train.fp16_run false", "lr": "train.learning_rate", "batch": "train.batch_size"},
)
