"""NVIDIA apex: amp (2018 to its removal in 2025) and both FP16_Optimizers.

Gradient overflow.  Skipping step, loss scaler 0 reducing loss scale to 8192.0
OVERFLOW! Skipping step. Attempted loss scale: 16384.0, reducing to 8192.0
"""

from logdoctor.plugin import NUMBER, Cause, KnownError, Marker, Overflow, Parser, Pattern, Setting, Start, Stop
from logdoctor_parsers._priority import Priority

_PRECISIONS = {"O0": "fp32", "O1": "fp16", "O2": "fp16", "O3": "fp16"}

PARSER = Parser(
    name="apex",
    title="NVIDIA apex",
    framework="PyTorch",
    shows="every skipped step and the scale of each scaler",
    hides="steps, and the scale growing back",
    patterns=(
        Pattern(
            "overflow",
            r"Gradient overflow(?:, skipping update|\. Skipping step, (?:loss scaler (?P<scaler>\d+) )?"
            rf"reducing loss scale to (?P<scale>{NUMBER}))",
            Overflow(),
            cues=("gradient overflow",),
            sample="Gradient overflow.  Skipping step, loss scaler 0 reducing loss scale to 8192.0",
            reads={"scaler": 0, "scale": 8192},
        ),
        Pattern(
            "wrapped_overflow",
            rf"^(?:(?:reducing )?loss )?scale to (?P<scale>{NUMBER})$",
            Overflow(),
            cues=("scale to",),
            sample="loss scale to 8192.0",
            reads={"scale": 8192},
        ),
        Pattern(
            "old_overflow",
            r"(?<!deepspeed\] )OVERFLOW(?: within closure)?! Skipping step"
            rf"(?:\. Attempted loss scale: (?P<old_scale>{NUMBER}))?"
            rf"(?:, reducing (?:loss scale )?to (?P<scale>{NUMBER}))?",
            Overflow(),
            cues=("skipping step",),
            sample="OVERFLOW! Skipping step. Attempted loss scale: 16384.0, reducing to 8192.0",
            reads={"old_scale": 16384, "scale": 8192},
        ),
        Pattern(
            "contrib_overflow",
            rf"Using (?:dynamic|static) loss scale of (?P<old_scale>{NUMBER})",
            Overflow(),
            cues=("loss scale of",),
            sample="Using dynamic loss scale of 16384.0",
            reads={"old_scale": 16384},
        ),
        Pattern(
            "banner",
            r"Selected optimization level O\d",
            Start(),
            cues=("selected optimization",),
            sample="Selected optimization level O1:  Insert automatic casts",
        ),
        Pattern(
            "level",
            r"(?:^opt_level : |Selected optimization level )(?P<value>O\d)",
            Setting("precision", _PRECISIONS.get),
            cues=("opt_level", "selected optimization"),
            sample="opt_level              : O2",
            reads={"value": "O2"},
        ),
        Pattern(
            "fallback",
            r"multi_tensor_applier fused unscale kernel is unavailable.{0,600}",
            Marker(),
            cues=("multi_tensor_applier",),
            sample="Warning:  multi_tensor_applier fused unscale kernel is unavailable. Original ImportError was: x",
            priority=Priority.HARMLESS,
        ),
    ),
    errors=(
        KnownError(
            r"^ZeroDivisionError",
            Stop(Cause.SCALE_ZERO, "apex divided by a loss scale of 0"),
            frame=r"scaler\.py|amp\S* in (?:unscale|scale_loss)",
            sample="ZeroDivisionError: float division by zero",
        ),
    ),
    options={"fp32": 'opt_level="O0"'},
)
