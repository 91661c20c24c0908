"""A made-up trainer that prints the step and the loss on separate lines, and -1 for a NaN."""

from collections.abc import Iterator

from logdoctor.plugin import NUMBER, Checkpoint, Marker, Parser, Pattern, Readings, Role, Rows, Tables


def interpret(tables: Tables) -> Iterator[Rows]:
    """Yields each score with the step of the tick above it."""
    scores = tables["score"]
    scores = scores.assign(step=scores.before(tables["tick"], "step"))
    yield scores.hiding_nan("badness", scores["badness"] == -1)


PARSER = Parser(
    name="acme",
    title="Acme trainer",
    patterns=(
        Pattern(
            "tick",
            r"== tick (?P<step>\d+) ==",
            Marker(),
            cues=("tick",),
            sample="== tick 100 ==",
            reads={"step": 100},
        ),
        Pattern(
            "score",
            rf"badness~(?P<badness>{NUMBER})",
            Readings(roles={"badness": Role.LOSS}),
            cues=("badness",),
            sample="badness~2.31",
            reads={"badness": 2.31},
        ),
        Pattern(
            "stash",
            r"stashed in (?P<path>\S+)",
            Checkpoint(complete=True),
            cues=("stashed",),
            sample="stashed in out/200.acme",
            reads={"path": "out/200.acme"},
        ),
    ),
    interpret=interpret,
    options={"resume": "--unstash", "lr": "--pace"},
)
