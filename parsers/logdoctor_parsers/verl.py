"""verl 0.2 to 0.9: PPO, GRPO and its supervised trainer, with the console logger. A step is one batch of rollouts.

step:12 - actor/entropy:0.46 - actor/pg_loss:0.047 - actor/grad_norm:1.65 - critic/score/mean:0.25 - timing_s/step:15.8
"""

from collections.abc import Iterator

from logdoctor.plugin import (
    Checkpoint,
    Finish,
    Marker,
    Parser,
    Pattern,
    PolicyMetric,
    Readings,
    Role,
    Rows,
    Start,
    Tables,
)

_SECTIONS = r"(?:global_seqlen|actor|critic|val-core|val-aux|val/test_score|timing_s)/|train/(?:lr\(\de-\d\)|mfu):"
_STEP_FOLDER = r"(?P<path>\S{0,600}global_step_(?P<step>\d+))"


def _interpret(tables: Tables) -> Iterator[Rows]:
    """Yields the steps with the planned number of them."""
    steps = tables["step"]
    yield steps.assign(total=steps.before(tables["total"], "total"))


PARSER = Parser(
    name="verl",
    title="verl",
    framework="PyTorch",
    shows="scores, KL, entropy, response lengths, losses and grad norms at every step; validation; checkpoints",
    hides="the single updates within a step",
    patterns=(
        Pattern(
            "step",
            rf"(?<![\w/])step:(?P<step>\d+)(?=(?: - \S{{1,200}}){{0,40}}? - (?:{_SECTIONS}))",
            Readings(pairs="after", roles={"timing_s/step": Role.STEP_TIME}, progress="done"),
            cues=("step:0",),
            sample="step:12 - actor/pg_loss:0.047 - actor/grad_norm:np.float64(1.65) - critic/score/mean:0.25",
            reads={"step": 12, "actor/pg_loss": 0.047, "actor/grad_norm": 1.65, "critic/score/mean": 0.25},
        ),
        Pattern(
            "total",
            r"^Total training steps: (?P<total>\d+)$",
            Marker(),
            cues=("total training steps",),
            sample="Total training steps: 3746",
            reads={"total": 3746},
        ),
        Pattern(
            "saving",
            rf"local_global_step_folder: {_STEP_FOLDER}",
            Checkpoint(),
            cues=("step_folder",),
            sample="local_global_step_folder: checkpoints/run/global_step_20",
            reads={"path": "checkpoints/run/global_step_20", "step": 20},
        ),
        # The checkpoint is the folder. Of its files, the extra state is written after the weights and the optimizer.
        Pattern(
            "saved",
            rf"Saved extra_state to {_STEP_FOLDER}/\S+",
            Checkpoint(complete=True),
            cues=("saved extra_state",),
            sample="Saved extra_state to /run/global_step_20/actor/extra_state_world_size_1_rank_0.pt",
            reads={"path": "/run/global_step_20", "step": 20},
        ),
        Pattern(
            "saved_part",
            r"Sav(?:ed|ing) [\w ]{1,60} to \S{0,600}global_step_\d+/(?:actor|critic)\S*",
            Marker(),
            cues=("global_step_0",),
            sample="Saved model to /run/global_step_20/actor/model_world_size_1_rank_0.pt",
        ),
        Pattern(
            "resume",
            rf"Load from checkpoint folder: {_STEP_FOLDER}",
            Start(resumed=True),
            cues=("checkpoint folder",),
            sample="Load from checkpoint folder: /run/global_step_20",
            reads={"path": "/run/global_step_20", "step": 20},
        ),
        Pattern(
            "finish",
            r"Final validation metrics: (?:None|[\"{]).{0,400}",
            Finish(),
            cues=("final validation metrics",),
            sample="'Final validation metrics: None'",
        ),
    ),
    interpret=_interpret,
    policy_metrics={
        PolicyMetric.REWARD: "critic/score/mean",
        PolicyMetric.KL: r"actor/reward_kl_penalty|critic/kl",
        PolicyMetric.COMPLETION_LENGTH: "response_length/mean",
    },
    options={
        "lr": "actor_rollout_ref.actor.optim.lr, or critic.optim.lr",
        "warmup": "actor_rollout_ref.actor.optim.lr_warmup_steps",
        "batch": "ppo_micro_batch_size_per_gpu",
        "resume": "trainer.resume_mode=resume_path and trainer.resume_from_path",
    },
)
