"""A plugin for made-up trainers, which uses every name, method and field that the release documents."""

from collections.abc import Iterator

from logdoctor.plugin import (
    NUMBER,
    Average,
    Cause,
    Checkpoint,
    Finish,
    KnownError,
    Marker,
    NonFinite,
    Overflow,
    Parser,
    Pattern,
    Readings,
    Role,
    Rows,
    Setting,
    Start,
    Stop,
    Tables,
    TracebackPart,
    changes,
    last_frames,
    merge,
    number_steps,
    role_of,
)

COST = Readings(roles={"cost": Role.LOSS})


def line(name, fields, means, **options):
    """Returns the pattern for `@name`, then the fields. `{x}` stands for a number named x, and `<x>` for a word."""
    parts = [f"@{name}"]
    for field in fields.split():
        value = NUMBER if field.startswith("{") else r"\S+"
        parts.append(f"(?P<{field[1:-1]}>{value})")
    return Pattern(name, " ".join(parts), means, cues=(f"@{name}",), **options)


MEANINGS = Parser(
    name="frozen",
    title="Frozen trainer",
    shows="the cost",
    hides="the rest",
    options={key: f"--my-{key}" for key in ["fp32", "bf16", "lr", "clip", "warmup", "batch", "resume"]}
    | {"log_more": "--my-log-more", "trace_nan": "--my-trace-nan"},
    patterns=(
        line("train", "{step} {cost}", COST, sample="@train 1 2.5"),
        line("counted", "{rank} {epoch} {epochs} {batch} {batches} {step} {total} {_unused} {cost}", COST),
        line("guessed", "{step} {lr} {wobble}", Readings(default_role=Role.LOSS, approximate_steps=True)),
        line("held", "{step} {loss}", Readings(validation=True, average=Average.WINDOW)),
        line("recap", "{step} {cost}", Readings(roles={"cost": Role.LOSS}, summary=True)),
        line("reached", "{step}", Readings(progress="done")),
        line("after", "{step}", Readings(pairs="after")),
        Pattern("before", r"@before (?P<step>\d+)", Readings(pairs="before"), cues=("@before",)),
        Pattern("pairs", r"@pairs (?P<step>\d+) \((?P<pairs>[^)]*)\)"),
        Pattern("muted", r"@train \d+ \S+ for show", Marker(), cues=("for show",), priority=1),
        line("skip", "{step} {scaler} {old_scale} {scale}", Overflow()),
        line("quiet", "{step} {count} {scale}", Overflow(reading=False)),
        line("guard", "{step} <metric>", NonFinite(role=Role.GRAD_NORM, stops=True, first_possible_step=0)),
        line("dropped", "{step}", NonFinite(role=Role.GRAD_NORM, skipped=True)),
        line("saved", "<path> {step} {epoch}", Checkpoint(complete=True)),
        line("boot", "", Start()),
        line("resume", "<path> {step}", Start(resumed=True)),
        line("done", "", Finish()),
        line("width", "<value>", Setting("precision", {"half": "fp16"}.get)),
        line("evicted", "{rank} <host> <message>", Stop(Cause.PREEMPTED)),
        line("shot", "<signal>", Stop(Cause.SIGNAL)),
        line("child", "{code}", Stop(Cause.WRAPPER)),
        line("trace", "", TracebackPart("header")),
        line("frame", "<file> {line} <function>", TracebackPart("frame")),
        line("error", "<exception> <message>", TracebackPart("exception")),
    ),
    errors=(
        KnownError(r"^CrammedError: ", Stop(Cause.GPU_MEMORY), sample="CrammedError: full"),
        KnownError(r"^CrammedError: shelf", Stop(Cause.ERROR, "The shelf is full.", "Clear the shelf."), priority=1),
        KnownError(r"^SourError", NonFinite(stops=True), frame=r"taste\.py in check"),
    ),
)


def interpret(tables: Tables) -> Iterator[Rows]:
    ticks, scores = tables["tick"], tables["score"]
    yield scores.assign(
        step=scores.before(ticks, "step"),
        upcoming=scores.after(ticks, "step"),
        place=scores.lines,
        letters=[len(text) for text in scores.text("text")],
        fields=len(scores.names),
        matches=len(scores),
        changed=changes(scores["cost"]),
        flagged=scores.has("extra"),
    ).drop("extra")

    columns = tables["cells"].rename({"#0": "step", "#1": "loss", "#2": "spare"})
    columns = columns.where(columns["step"] > 0)
    yield columns.drop("spare", where=columns["spare"] < 0).meaning(Readings(roles={"spare": role_of("grad_norm")}))

    frames = last_frames(merge(tables["odd"], tables["even"]), "epoch", "batch")
    yield number_steps(frames, first_epoch=1)

    masked = tables["masked"]
    yield masked.hiding_nan("cost", masked["cost"] == -1).placeholders("cost", masked["cost"] == 9999)

    borrowing = tables["borrow"]
    yield borrowing.assign(step=borrowing.before(tables["frozen.reached"], "step"))


TABLES = Parser(
    name="frozen-tables",
    title="Frozen trainer whose meaning spans lines",
    patterns=(
        line("tick", "{step}", Marker()),
        Pattern("score", rf"@score (?P<text>\w+) (?P<cost>{NUMBER})(?: (?P<extra>\d+))?", COST, cues=("@score",)),
        Pattern("cells", r"@cells (?P<cells>.*)", Marker(), cues=("@cells",)),
        line("odd", "{epoch} {batch} {batches} {cost}", COST),
        line("even", "{epoch} {batch} {batches} {cost}", Marker()),
        line("masked", "{step} {cost}", COST),
        line("borrow", "{cost}", COST),
        line("unasked", "{step} {cost}", COST),
    ),
    interpret=interpret,
)

FAULTY = Parser(
    name="frozen-faulty",
    title="Frozen trainer whose parser asks for a pattern that it lacks",
    patterns=(line("faulty", "", Marker()),),
    interpret=lambda tables: [tables["missing"]],
)
