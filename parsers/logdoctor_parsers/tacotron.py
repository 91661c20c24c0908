"""The TensorFlow Tacotrons of keithito and Rayhane-mamah. Their step lines are left to the generic reader.

Loss exploded to 412.50000 at step 58!
"""

from logdoctor.plugin import Cause, NonFinite, Parser, Pattern, Stop

PARSER = Parser(
    name="tacotron",
    title="Tacotron in TensorFlow",
    framework="TensorFlow",
    shows="the step at which the loss passed 100 or became NaN",
    patterns=(
        # They raise right after this line.
        Pattern(
            "exploded_to_nan",
            r"Loss exploded to (?i:nan|inf) at step (?P<step>\d+)",
            NonFinite(stops=True),
            cues=("loss exploded",),
            sample="Loss exploded to nan at step 58",
            reads={"step": 58},
        ),
        Pattern(
            "exploded",
            # Printed over a step line, it runs on into that line's digits, and the step cannot be told.
            r"Loss exploded(?: to [\d.]+ at step (?:(?P<step>\d+)(?=!|$)|.*)|$)",
            Stop(Cause.DIVERGED),
            cues=("loss exploded",),
            sample="Loss exploded to 412.50000 at step 58",
            reads={"step": 58},
        ),
    ),
    options={"lr": "the initial learning rate in hparams.py", "batch": "the batch size in hparams.py"},
)
