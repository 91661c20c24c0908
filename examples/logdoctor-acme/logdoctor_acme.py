"""A made-up trainer that prints the step and the loss on separate lines, and -1 for a NaN."""

from collections.abc import Iterator

from logdoctor.plugin import NUMBER, Checkpoint, Marker, Parser, Pattern, Readings, Role, Rows, Tables


def interpret(tables: Tables) -> Iterator[Rows]:
    scores = tables["score"]
    scores = scores.assign(step=scores.before(tables["tick"], "step"))
    yield scores.hiding_nan("badness", scores["badness"] == -1)


PARSER = Parser(
    name="acme",
    title="Acme trainer",
    patterns=(
        Pattern("tick", r"== tick (?P<step>\d+) ==", Marker(), cues=("tick",)),
        Pattern("score", rf"badness~(?P<badness>{NUMBER})", Readings(roles={"badness": Role.LOSS}), cues=("badness",)),
        Pattern("stash", r"stashed in (?P<path>\S+)", Checkpoint(complete=True), cues=("stashed",)),
    ),
    interpret=interpret,
    options={"resume": "--unstash", "lr": "--pace"},
)
