"""rsl_rl 1 to 6, as Isaac Lab and legged_gym run it. The step is the learning iteration, counted from 0.

             Learning iteration 8391/10000
  Mean value_function loss: 0.1013
               Mean reward: 39.03
Episode_Reward/action_rate: -0.4261
"""

from collections.abc import Iterator

from logdoctor.plugin import NUMBER, Average, Finish, Parser, Pattern, PolicyMetric, Readings, Role, Rows, Tables, merge
from logdoctor_parsers._context import take_blocks

_LONGEST_BLOCK = 120
"""Lines. A block has about 15 of its own, and one for each reward term and metric of the environment."""
_BLOCK = Readings(average=Average.WINDOW, roles={"Iteration time": Role.STEP_TIME})


def _interpret(tables: Tables) -> Iterator[Rows]:
    """Yields the lines of each block with the iteration in its heading, and the end of training."""
    headings = tables["iteration"]
    lines = merge(take_blocks(tables, headings, _LONGEST_BLOCK), tables["episode"]).meaning(_BLOCK)
    yield headings
    yield lines.assign(step=lines.before(headings, "step"), total=lines.before(headings, "total"))
    yield headings.where(headings["step"] == headings["total"] - 1).meaning(Finish())


PARSER = Parser(
    name="rsl_rl",
    title="rsl_rl (Isaac Lab, legged_gym)",
    framework="PyTorch",
    shows="mean reward and episode length, each reward term, the losses and the action noise",
    hides="the grad norm, the adaptive rate, checkpoints",
    patterns=(
        Pattern(
            "iteration",
            r"^Learning iteration (?P<step>\d+)/(?P<total>\d+)$",
            Readings(progress="done"),
            cues=("learning iteration",),
            sample="                     Learning iteration 8391/10000",
            reads={"step": 8391, "total": 10000},
        ),
        Pattern(
            "episode",
            rf"^(?P<pairs>(?:(?:Episode_(?:Reward|Termination)|Curriculum|Metrics/\w{{1,60}})/[\w/]{{1,100}}"
            rf"|Mean action (?:noise )?std): {NUMBER})$",
            cues=("episode_reward/", "episode_termination/", "curriculum/", "metrics/", "mean action"),
            sample="        Episode_Reward/action_rate: -0.4261",
            reads={"Episode_Reward/action_rate": -0.4261},
        ),
    ),
    interpret=_interpret,
    policy_metrics={
        PolicyMetric.REWARD: r"Mean reward|Train/mean_reward",
        PolicyMetric.REWARD_TERM: r"Episode_Reward/.+",
    },
    options={
        "lr": "algorithm.learning_rate, which the adaptive schedule overrides",
        "clip": "algorithm.max_grad_norm",
        "resume": "--resume, with --load_run and --checkpoint",
    },
)
