"""CleanRL's scripts (2026). The step is the number of environment steps, and the losses go only to TensorBoard.

global_step=4096, episodic_return=[22.]
SPS: 1840
"""

from collections.abc import Iterator

from logdoctor.plugin import NUMBER, Parser, Pattern, PolicyMetric, Readings, Role, Rows, Tables


def _interpret(tables: Tables) -> Iterator[Rows]:
    """Yields the speed with the step of the last episode that ended."""
    episodes, speeds = tables["episode"], tables["speed"]
    yield episodes
    if len(episodes):
        yield speeds.assign(step=speeds.before(episodes, "step"))


PARSER = Parser(
    name="cleanrl",
    title="CleanRL",
    shows="the return of each episode, and the speed",
    hides="the losses, which go to TensorBoard; the end of training",
    patterns=(
        Pattern(
            "episode",
            rf"global_step=(?P<step>\d+), (?:avg_)?episodic_return=\[? ?(?P<episodic_return>{NUMBER})\]?+(?![\d,])",
            Readings(progress="done"),
            cues=("episodic_return",),
            sample="global_step=4096, episodic_return=[22.]",
            reads={"step": 4096, "episodic_return": 22},
        ),
        Pattern(
            "speed",
            r"^SPS: (?P<SPS>\d+)$",
            Readings(roles={"SPS": Role.THROUGHPUT}),
            cues=("sps: 0",),
            sample="SPS: 1840",
            reads={"SPS": 1840},
        ),
    ),
    interpret=_interpret,
    policy_metrics={PolicyMetric.REWARD: r"(?:charts/)?episodic_return", PolicyMetric.KL: "losses/approx_kl"},
    options={"lr": "--learning-rate"},
)
