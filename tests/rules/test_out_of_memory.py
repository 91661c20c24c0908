"""Near misses of `out-of-memory`."""

from support import diagnosis, step_lines


def test_a_lack_of_memory_that_the_trainer_handles_is_no_ending():
    warnings = [
        "WARNING | fairseq.trainer | OOM: Ran out of memory with exception: CUDA out of memory. Tried to "
        "allocate 1 GiB\n",
        "WARNING | fairseq.trainer | attempting to recover from OOM in forward/backward pass\n",
    ]
    before, after = step_lines([4.5, 4.4], interval=100)
    assert diagnosis("".join([before, *warnings, after]))["verdict"] != "failed"
