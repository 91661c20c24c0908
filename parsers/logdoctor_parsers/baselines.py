"""Stable-Baselines 2 and 3, and OpenAI's Baselines. The step is the number of environment steps.

| rollout/           |        |
|    ep_rew_mean     | 22.4   |
| time/              |        |
|    total_timesteps | 4096   |
| train/             |        |
|    value_loss      | 51.3   |
"""

from collections.abc import Iterator

import numpy as np

from logdoctor.plugin import NUMBER, Average, Marker, Parser, Pattern, PolicyMetric, Readings, Role, Rows, Tables
from logdoctor_parsers._context import line_below, without_counters

_BOX = Readings(average=Average.WINDOW, roles={"fps": Role.THROUGHPUT})
# The entries of the section `eval/`.
_EVALUATION = ("mean_reward", "mean_ep_length")


def _interpret(tables: Tables) -> Iterator[Rows]:
    """Yields the entries of each box with its `total_timesteps`, which can stand anywhere in it.

    The other counters in a box, `iterations` and `episodes`, are not the step.
    """
    steps = tables["timesteps"]
    if not len(steps):
        return
    entries = without_counters(tables.take("table.entry", np.ones(len(tables["table.entry"]), bool)))
    # An excerpt may end without its last border.
    is_above_its_step = line_below(entries, steps) < np.nan_to_num(
        line_below(entries, tables["table.border"]), nan=np.inf
    )
    step = np.where(is_above_its_step, entries.after(steps, "step"), entries.before(steps, "step"))
    yield steps
    yield entries.assign(step=step).as_validation(*_EVALUATION).meaning(_BOX)


PARSER = Parser(
    name="baselines",
    title="Stable-Baselines 2 and 3",
    shows="mean episode reward and length, losses, KL and speed, to three digits; evaluation",
    hides="the grad norm; the end of training; rewards unless a Monitor wraps the environment",
    patterns=(
        Pattern(
            "timesteps",
            r"^\| (?:misc/|time/)?total[_ ]timesteps \| (?P<step>\d[\d.e+]{0,15}) \|$",
            Readings(progress="done"),
            cues=("timesteps",),
            sample="|    total_timesteps      | 4096        |",
            reads={"step": 4096},
        ),
        Pattern(
            "evaluation",
            rf"Eval num_timesteps=(?P<step>\d+), episode_reward=(?P<episode_reward>{NUMBER}) \+/- {NUMBER}",
            Readings(validation=True),
            cues=("num_timesteps",),
            sample="Eval num_timesteps=10000, episode_reward=182.40 +/- 12.10",
            reads={"step": 10000, "episode_reward": 182.4},
        ),
        # It ends only the passes over one rollout.
        Pattern(
            "enough_passes",
            r"Early stopping at step \d+ due to reaching max kl: [\d.]+",
            Marker(),
            cues=("reaching max kl",),
            sample="Early stopping at step 3 due to reaching max kl: 0.04",
        ),
    ),
    interpret=_interpret,
    policy_metrics={PolicyMetric.REWARD: r"(?:rollout/)?ep_?rew_?mean", PolicyMetric.KL: r"approx_?kl"},
    options={"lr": "learning_rate", "batch": "batch_size"},
)
