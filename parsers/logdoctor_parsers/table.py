"""Any table with a header row: the Trainer's notebook table, fastai, Chainer, home-made columns.

Step	Training Loss	Validation Loss
200	No log	2.104311
"""

import re
from collections.abc import Iterator

import numpy as np

from logdoctor.plugin import NUMBER, Marker, Parser, Pattern, Role, Rows, Tables, number_steps, role_of

_RULE = r"[ |│┃,;]"
_TWO_WORDS = re.compile(
    r"(?i)(?:train(?:ing)?|val(?:id(?:ation)?)?|test|eval|total|avg|mean) (?:loss|acc\w*)|grad\w* norm|learning rate"
    r"|loss scale|global step|\S+"
)
_COUNTERS = {
    "epoch": "epoch",
    "step": "step",
    "iter": "step",
    "iteration": "step",
    "global step": "step",
    "batch": "batch",
}


def _interpret(tables: Tables) -> Iterator[Rows]:
    headers, rows = tables["header"], tables["row"]
    texts = headers.text("text")
    distinct = list(dict.fromkeys(texts))
    under = rows.before(headers.assign(_header=np.array([distinct.index(t) for t in texts], float)), "_header")
    for index, text in enumerate(distinct):
        names = [_COUNTERS.get(name.lower().replace("_", " "), name) for name in _column_names(text)]
        if not any(role_of(name) in (Role.LOSS, Role.VAL_LOSS) for name in names):
            continue
        body = rows.where((under == index) & ~rows.has(f"#{len(names)}"))
        body = body.rename({f"#{column}": name for column, name in enumerate(names)})
        # The notebook table prints a masked NaN as exactly 0.
        masked = (body["Training Loss"] == 0) & body.has("Validation Loss") & np.isnan(body["Validation Loss"])
        yield number_steps(body.hiding_nan("Training Loss", masked))


def _column_names(header: str) -> list[str]:
    if re.search(r"[|│┃,;]", header):
        return [name.strip() for name in re.split(r"[|│┃,;]", header) if name.strip()]
    return _TWO_WORDS.findall(header)


PARSER = Parser(
    name="table",
    title="Tables with a header row",
    shows="the columns that the header names",
    hides="rows above the first header",
    patterns=(
        Pattern(
            "header",
            rf"^{_RULE}*(?P<text>(?i:epoch|(?:global.)?step|iter(?:ation)?|batch)(?:{_RULE}++[^\W\d][\w/@().%-]*+){{1,40}})"
            rf"{_RULE}*$",
            Marker(),
            cues=("loss",),
            sample="Step\tTraining Loss\tValidation Loss",
            priority=-5,
        ),
        Pattern(
            "row",
            rf"^{_RULE}*(?P<cells>\d+(?:/\d+)?(?:{_RULE}++(?:\d+:[\d:]+|{NUMBER}[a-z%]{{0,2}}|No log|N/A|-+)){{1,40}}){_RULE}*$",
            cues=("0 0.", "0 00", "0 -0", "0 nan", "0 no log", "0 | ", "0 │", "0, 0", "0,0.", "0,00", "0,nan"),
            sample="200\tNo log\t2.104311",
            priority=-5,
        ),
    ),
    interpret=_interpret,
)
