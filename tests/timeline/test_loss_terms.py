"""Where no loss is named as the total, the values show which one is, and which term may rise."""

import numpy as np
import pytest

from support import diagnosis, problems

STEPS = np.arange(120)
RISING = np.minimum(np.geomspace(1, 1e12, len(STEPS)), 200)
LATE_JUMP = np.where(STEPS < 90, 1, 200)
FALLING = 0.5 + 3 * 0.9**STEPS


def noisy(values, seed):
    return values * np.random.default_rng(seed).normal(1, 0.03, len(STEPS))


def report_on(**columns):
    rows = ("; ".join(f"{name}: {values[step]:.4f}" for name, values in columns.items()) for step in STEPS)
    return diagnosis("".join(f"step {step} {row}\n" for step, row in enumerate(rows)))


def test_a_weighted_sum_is_the_total_whatever_its_name_and_place():
    recon, latent = noisy(FALLING, 1), noisy(RISING, 2)
    report = report_on(loss_recon=recon, loss_latent=latent, loss_vae=recon + 0.001 * latent)
    assert (report["verdict"], report["summary"]["loss"]["name"]) == ("healthy", "loss_vae")


def test_an_unnamed_total_diverges_with_its_term():
    recon, latent = noisy(FALLING, 1), noisy(LATE_JUMP, 2)
    report = report_on(loss_recon=recon, loss_latent=latent, loss_vae=recon + latent)
    assert problems(report)["loss-divergence"]["summary"].startswith("loss_vae diverged at step 90")


def test_a_term_that_only_falls_like_another_is_no_total():
    report = report_on(box_loss=noisy(2 * FALLING, 1), dfl_loss=noisy(FALLING, 2), cls_loss=noisy(LATE_JUMP, 3))
    assert problems(report)["loss-divergence"]["summary"].startswith("cls_loss")


@pytest.mark.parametrize("name", ["loss_kl", "KLD_loss", "reg_loss"])
def test_a_penalty_may_rise_while_the_other_terms_fall(name):
    assert report_on(**{name: noisy(RISING, 1)}, loss_recon=noisy(FALLING, 2))["verdict"] == "healthy"


@pytest.mark.parametrize("penalty", [LATE_JUMP, np.geomspace(1, 1e9, len(STEPS))], ids=["for nothing", "without bound"])
def test_a_penalty_that_rises_otherwise_diverges(penalty):
    assert report_on(loss_recon=noisy(FALLING, 1), loss_kl=noisy(penalty, 2))["root_cause"] == "loss-divergence"
