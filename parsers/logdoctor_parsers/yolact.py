"""dbolya/yolact and its forks. The losses are moving averages, which leave out what is not finite.

[  3]    1200 || B: 3.912 | C: 4.105 | M: 3.377 | S: 0.812 | T: 12.206 || ETA: 2 days, 14:20:59 || timer: 0.366
Warning: Moving average ignored a value of nan
"""

from collections.abc import Iterator

from logdoctor.plugin import NUMBER, Average, NonFinite, Parser, Pattern, Readings, Rows, Tables

_NAMES = {"B": "box loss", "C": "class loss", "M": "mask loss", "S": "segmentation loss", "T": "total loss"}


def _interpret(tables: Tables) -> Iterator[Rows]:
    """Yields the steps, with each letter spelt out."""
    yield tables["step"].rename(_NAMES)


PARSER = Parser(
    name="yolact",
    title="YOLACT",
    framework="PyTorch",
    shows="the loss terms, each as a mean of its last 100 finite values",
    hides="the grad norm, and which term was not finite",
    patterns=(
        Pattern(
            "step",
            rf"\[ ?(?P<epoch>\d+)\] (?P<step>\d+) \|\| B: (?P<B>{NUMBER}) \| C: (?P<C>{NUMBER}) \| M: (?P<M>{NUMBER})"
            rf"(?: \| S: (?P<S>{NUMBER}))?(?: \| [A-RU-Z]: {NUMBER}){{0,5}} \| T: (?P<T>{NUMBER}) \|\|",
            Readings(average=Average.WINDOW),
            cues=("|| B:",),
            sample="[  3]    1200 || B: 3.912 | C: 4.105 | M: 3.377 | S: 0.812 | T: 12.206 || ETA: 14:20:59",
            reads={"epoch": 3, "step": 1200, "B": 3.912, "C": 4.105, "M": 3.377, "S": 0.812, "T": 12.206},
        ),
        Pattern(
            "not_finite",
            r"Moving average ignored a value of (?P<value>-?(?:nan|inf))",
            NonFinite(skipped=True),
            cues=("moving average ignored",),
            sample="Warning: Moving average ignored a value of nan",
            reads={"value": "nan"},
        ),
    ),
    interpret=_interpret,
    options={"lr": "--lr", "batch": "--batch_size", "resume": "--resume"},
)
