"""Reads numbers the way spreadsheets write them: decimal commas, grouped thousands, typographic minus signs."""

import re
from collections.abc import Iterable

from logdoctor.model.vocabulary import NUMBER

ABSENT = frozenset({"", "-", "--", "–", "—", "none", "null", "n/a", "na", "#n/a", "<na>", "no log"})
"""Ways to say "not logged", in lower case. None of them is NaN."""

_NUMBER = re.compile(NUMBER)
_COMMA_GROUPS = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}(?:\.\d+)?")
_POINT_GROUPS = re.compile(r"[-+]?[1-9]\d{0,2}(?:\.\d{3})+")
_DECIMAL_COMMA = re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d*),\d+(?:[eE][-+]?\d+)?")
_SPACE_GROUP = re.compile(r"(?<=\d)[ \xa0\u2009\u202f'’](?=\d{3}\b)")
_TENSOR = re.compile(rf"(?:tensor|np\.float\d\d)\(\[?({NUMBER})\]?(?:, [^()]*)?\)")


class AmbiguousComma(Exception):
    """As in `1,234`, in a file where no other number shows what a comma means."""


def _bare(cell: str) -> str:
    if tensor := _TENSOR.fullmatch(cell):
        return tensor[1]
    return _SPACE_GROUP.sub("", cell.replace("−", "-").removeprefix("'"))


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell)) or any(
        form.fullmatch(_bare(cell)) for form in (_NUMBER, _DECIMAL_COMMA, _COMMA_GROUPS, _POINT_GROUPS)
    )


class Notation:
    """One file's way of writing numbers, learnt from the cells that can be read in only one way."""

    def __init__(self, cells: Iterable[str]) -> None:
        self.decimal_comma = self._decimal_point = False
        for cell in map(_bare, cells):
            if _DECIMAL_COMMA.fullmatch(cell) and not _COMMA_GROUPS.fullmatch(cell):
                self.decimal_comma = True
            elif "." in cell and is_number(cell) and not _POINT_GROUPS.fullmatch(cell):
                self._decimal_point = True

    def read(self, cell: str, whole: bool = False) -> float | None:
        """None for a cell that holds no number. `whole` says that the column counts steps."""
        if not cell:
            return None
        if not self.decimal_comma:
            try:
                return float(cell)
            except ValueError:
                pass
        cell = _bare(cell)
        if _COMMA_GROUPS.fullmatch(cell) and (whole or not self.decimal_comma):
            if not (whole or self._decimal_point or cell.count(",") > 1):
                raise AmbiguousComma
            cell = cell.replace(",", "")
        elif _DECIMAL_COMMA.fullmatch(cell) or (_POINT_GROUPS.fullmatch(cell) and (whole or not self._decimal_point)):
            cell = cell.replace(".", "").replace(",", ".")
        try:
            return float(cell)
        except ValueError:
            return None
