"""Darknet, the original and AlexeyAB's fork. The values stand before their names.

120: 4.512345, 4.801234 avg loss, 0.001000 rate, 3.120000 seconds, 7680 images
"""

from collections.abc import Iterator

from logdoctor.plugin import NUMBER, LineFact, Marker, Parser, Pattern, Rows, Tables

# Windows prints `-nan(ind)`.
_VALUE = r"(?:\(ind\))?"


def _interpret(tables: Tables) -> Iterator[Rows]:
    """Takes the step from the label, since a `120:` that starts a line has been taken off as a prefix."""
    steps = tables["step"]
    yield steps if steps.has("step").any() else steps.rename({LineFact.LABEL: "step"})


PARSER = Parser(
    name="darknet",
    title="Darknet",
    framework="Darknet",
    shows="loss, rate and time at every step",
    hides="the grad norm; a `nan` in a Region line is only a layer without objects",
    patterns=(
        Pattern(
            "step",
            rf"(?:^|(?<!\S)(?P<step>\d++): )(?P<loss>{NUMBER}){_VALUE}, {NUMBER}{_VALUE} avg(?: loss)?, "
            rf"(?P<lr>{NUMBER}) rate, (?P<step_time>{NUMBER}) seconds",
            cues=("0 rate,",),
            sample=" 120: 4.512345, 4.801234 avg loss, 0.001000 rate, 3.120000 seconds, 7680 images",
            reads={"loss": 4.512345, "lr": 0.001, "step_time": 3.12},
        ),
        Pattern(
            "layer",
            r"(?:v\d \(\w{1,9} loss, .{0,80})?Region (?:\d++ )?Avg .{0,300}?count: \d++(?:, \w{1,9}_loss = [^ ,]++)*+",
            Marker(),
            cues=("avg iou", "avg (iou"),
            sample="Region 82 Avg IOU: -nan, Class: -nan, Obj: -nan, No Obj: 0.004120, .5R: -nan, count: 0",
        ),
    ),
    interpret=_interpret,
    options={
        "lr": "learning_rate in the .cfg",
        "warmup": "burn_in in the .cfg",
        "batch": "subdivisions in the .cfg",
        "trace_nan": "a test of each layer's output",
    },
)
