"""The time of a reading comes from its whole line, not from the part that a report would quote."""

import io

from logdoctor.ingest.text import LogText
from logdoctor.model.position import position_at
from logdoctor.timeline.clock import seconds_at


def seconds_between(log, first, second):
    text = LogText(io.BytesIO(log.encode()))
    return seconds_at(text, second) - seconds_at(text, first)


def test_a_timestamp_far_in_front_of_the_reading():
    prefix = "2024-03-04 10:{}:00 " + "x" * 300 + " "
    log = f"{prefix.format(11)}loss 1.0\n{prefix.format(12)}loss 0.9\n"
    assert seconds_between(log, position_at(1, 321), position_at(2, 321)) == 60


def test_a_paste_that_lost_its_line_breaks():
    log = "2024-03-04 10:11:00 loss 1.0 2024-03-04 10:11:30 loss 0.9"
    assert seconds_between(log, position_at(1, log.index("loss")), position_at(1, log.rindex("loss"))) == 30
