"""Reads `name: value` pairs and counters out of free text. All digits count alike, as the fast path requires.

`Epoch 3 [150/938] loss: 0.41 (0.52)` goes through three steps:

1. `tokens` finds the values `3`, `150/938` and `0.41 (0.52)`, each with the text that leads up to it.
2. `naming` says what each is: the epoch, the batch out of 938, and a reading of `loss` with its running mean.
3. `grouping` puts them in one row, and starts another when a name repeats.
"""

from logdoctor.parsing.pairs.counter_names import counter_of
from logdoctor.parsing.pairs.grouping import read_pairs
from logdoctor.parsing.pairs.row import Row

__all__ = ["Row", "counter_of", "read_pairs"]
