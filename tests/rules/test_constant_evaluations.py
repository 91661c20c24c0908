"""Evaluations that are 0, or next to it, throughout."""

import numpy as np

from support import diagnosis, problems

LOSSES = np.geomspace(3, 0.3, 25)


def test_a_validation_loss_that_never_moves_is_no_overfitting():
    log = "".join(f"epoch {epoch} loss {loss:.4f} val_loss 0.0000\n" for epoch, loss in enumerate(LOSSES))
    assert "overfitting" not in problems(diagnosis(log))


def test_a_score_that_never_rose_cannot_collapse():
    scores = [8e-5] * 6 + [2e-5] * 19
    log = "".join(f"epoch {epoch} loss {LOSSES[epoch]:.4f} val_dice {score}\n" for epoch, score in enumerate(scores))
    assert "score-collapse" not in problems(diagnosis(log))


def test_a_score_next_to_0_beside_a_loss_that_has_settled_is_not_learning():
    losses = [0.6, 0.2, 0.1] + [0.05] * 22
    log = "".join(f"epoch {epoch} loss {loss} val_dice {70 - epoch}e-6\n" for epoch, loss in enumerate(losses))
    assert "not-learning" in problems(diagnosis(log))
