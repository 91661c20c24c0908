"""Lines that a terminal broke at its edge are joined, and no others."""

import pytest

from logdoctor.ingest.hard_wraps import unwrapped_lines
from support import SAMPLES, diagnosis, gist

LINES = [
    f"rank 0 | elapsed {step * 1.5:.1f}s | lr 1.0000e-04 | tokens per second 12345.6 | iteration {step} | "
    f"grad_norm 0.51234 | memory 31.25 GiB | loss {'nan' if step >= 1030 else 3 - step / 500:.6}"
    for step in range(1000, 1040)
]


def wrapped(lines, width):
    return "".join(f"{line[at : at + width]}\n" for line in lines for at in range(0, len(line) or 1, width))


def joined(text, piece_bytes=1 << 20):
    data = text.encode()
    step = unwrapped_lines(data, "train.log", [])
    pieces = [step(data[at : at + piece_bytes], False) for at in range(0, len(data), piece_bytes)]
    return [line for line in b"".join([*pieces, step(b"", True)]).decode().split("\n") if line]


@pytest.mark.parametrize("width", [80, 120])
def test_a_wrapped_log_is_cited_where_its_lines_start(width):
    text = wrapped(LINES, width)
    report = diagnosis(text)
    assert gist(report) == ("failed", "first-nan", 1030)
    assert LINES[30].startswith(text.split("\n")[report["first_nan"]["line"] - 1])
    assert f"wrapped at {width}" in report["notes"][0]


@pytest.mark.parametrize("piece_bytes", [7, 81, 1000])
def test_a_line_that_happens_to_end_at_the_edge_keeps_its_break(piece_bytes):
    lines = [*LINES[:9], "saved ".ljust(80, "x"), *LINES[9:]]
    assert joined(wrapped(lines, 80), piece_bytes) == lines


def test_a_space_that_the_terminal_dropped_is_put_back():
    lines = [f"{{'name': '{'x' * length}', 'loss': 0.5}}" for length in range(60, 75)]
    assert joined(wrapped(lines, 80).replace(" \n", "\n").replace("\n", "\r\n")) == lines


@pytest.mark.parametrize(
    "pair",
    [
        ["step 100 loss 0.5123".rjust(80), "val loss 0.6"],
        ["step 100 loss 0.5123 took 3 s/it".rjust(80), "saving the model"],
        ["=" * 80, "step 1 loss 0.5"],
        ["step 1 loss 0.5".ljust(80), "2 more to go"],
        [" 50%|█████     | 1/2 [00:01<00:01, 1.00it/s, loss=0.5]".rjust(80), "{'loss': 0.5}"],
        ["│ step 1 loss 0.5".ljust(79) + "│", "└" + "─" * 78 + "┘"],
        ["  ".join(["0.123456"] * 8).rjust(80)] * 2,
    ],
)
def test_lines_that_merely_fill_the_width_are_not_wrapped(pair):
    assert unwrapped_lines("\n".join(["starting", *pair * 30]).encode(), "train.log", []) is None


def test_no_sample_is_taken_for_wrapped():
    assert [log.name for log in SAMPLES.glob("*.log") if unwrapped_lines(log.read_bytes(), log.name, [])] == []
