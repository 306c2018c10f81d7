"""Timings as the rows of a Markdown table."""

TABLE_HEADER = "| what | time | baseline | times as fast |\n|---|---|---|---|"


def format_timing_row(label, seconds, baseline_seconds):
    """Return one Markdown table row. `baseline_seconds` is None if there is no baseline."""
    ratio = f"{baseline_seconds / seconds:.1f}" if baseline_seconds else ""
    return f"| {label} | {format_duration(seconds)} | {format_duration(baseline_seconds)} | {ratio} |"


def format_duration(seconds):
    """Return `seconds` with its unit, or "" for None."""
    if not seconds:
        return ""
    return f"{seconds * 1000:.3g} ms" if seconds < 1 else f"{seconds:.1f} s"
