"""What the failed runs of a sweep have in common, and the good ones do not."""

from collections import Counter
from collections.abc import Iterator, Sequence

from logdoctor.report.schema import FindingData, ReportData

_MOST_SHARED = 6


def root_finding(report: ReportData) -> FindingData | None:
    named = [f for f in report["findings"] if f["rule"] == report["root_cause"] and f["severity"] != "info"]
    return (named[-1] if report["verdict"] == "failed" else named[0]) if named else None


def what_failures_share(reports: Sequence[ReportData]) -> list[str]:
    failed = [report for report in reports if report["verdict"] == "failed"]
    good = [report for report in reports if report["verdict"] == "healthy"]
    if len(failed) < 2:
        return []
    causes = Counter(report["root_cause"] for report in failed)
    exceptions = Counter(report["ending"]["exception"] for report in failed if report["ending"]["exception"])
    lines = [
        f"{title}: {', '.join(f'{name} ({count})' for name, count in counts.most_common())}."
        for title, counts in (("Causes", causes), ("Exceptions", exceptions))
        if counts
    ]
    traits = Counter(trait for report in failed for trait in _traits(report))
    good_traits = {trait for report in good for trait in _traits(report)}
    for (name, value), count in traits.most_common():
        if count < 2 or (name, value) in good_traits or len(lines) >= 2 + _MOST_SHARED:
            continue
        share = f"{count} of {len(failed)} failed runs"
        if name == "onset":
            lines.append(f"{share} went wrong at step {value}.")
        elif name == "host":
            lines.append(f"{share} died on the host {value}.")
        # A setting tells something only if good runs show another value for it.
        elif 2 * count >= len(failed) and any(other == name for other, _ in good_traits):
            lines.append(f"{share} have {name} {value}, and no healthy run does.")
    return lines


def _traits(report: ReportData) -> Iterator[tuple[str, str]]:
    yield from report["settings"].items()
    if (host := report["ending"]["host"]) and host != "localhost":
        yield "host", host
    if (root := root_finding(report)) and root["onset_step"] is not None:
        yield "onset", str(root["onset_step"])
