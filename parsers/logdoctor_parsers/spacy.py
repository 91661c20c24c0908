"""spaCy 3's `train`. Each loss is the sum since the row above, and the scores are measured on the dev set.

E    #       LOSS TOK2VEC  LOSS NER  ENTS_F  ENTS_P  ENTS_R  SCORE
  0     200         36.42   2190.18   82.74   83.31   82.18    0.83
"""

import re
from collections.abc import Iterator

from logdoctor.plugin import Average, Finish, Marker, Parser, Pattern, Readings, Role, Rows, Tables
from logdoctor_parsers._context import line_above

_COLUMN = re.compile(r"LOSS \S+|\S+")


def _interpret(tables: Tables) -> Iterator[Rows]:
    """Yields the rows under each header with their names. The first sums one step only, so its losses are left out."""
    headers = tables["header"]
    under = line_above(tables["table.row"], headers)
    for line, header in zip(headers.lines, headers.text("text"), strict=True):
        metrics = _COLUMN.findall(header)
        names = {f"#{column}": name for column, name in enumerate(["epoch", "step", *metrics])}
        rows = tables.take("table.row", under == line).rename(names)
        losses = [name for name in metrics if name.startswith("LOSS ")]
        for loss in losses:
            rows = rows.placeholders(loss, (rows["step"] == 0) & rows.has(loss))
        rows = rows.as_validation(*(name for name in metrics if name not in losses))
        yield rows.meaning(Readings(average=Average.WINDOW, roles=dict.fromkeys(losses, Role.LOSS)))


PARSER = Parser(
    name="spacy",
    title="spaCy",
    shows="the summed loss of each component, and its scores on the dev set",
    hides="the grad norm, the rate, single steps",
    patterns=(
        Pattern(
            "header",
            r"^E # (?P<text>LOSS .{1,600} SCORE)$",
            Marker(),
            cues=("# loss",),
            sample="E    #       LOSS TOK2VEC  LOSS NER  ENTS_F  SCORE",
            reads={"text": "LOSS TOK2VEC LOSS NER ENTS_F SCORE"},
        ),
        Pattern(
            "finish",
            r"Saved pipeline to output directory",
            Finish(),
            cues=("saved pipeline",),
            sample="✔ Saved pipeline to output directory",
        ),
    ),
    interpret=_interpret,
    options={
        "lr": "training.optimizer.learn_rate",
        "clip": "training.optimizer.grad_clip",
        "batch": "training.batcher",
    },
)
