"""The text and the mileage chart of an MOT history, for the price page, the PDFs and the command line."""

from functools import cache
from typing import Any

import altair as alt

from leafsim.dealer.appraisal import Appraisal
from leafsim.dealer.mot_check import ASSUMPTION_NOTES, analyze_appraisal
from leafsim.mot.analysis import HistoryAnalysis
from leafsim.mot.records import MotRecord, RecallStatus
from leafsim.presentation import palette
from leafsim.presentation.chart_base import Chart, bind_datasets, build_named_data_chart, build_vega_template
from leafsim.vehicles.formatting import format_long_date

SCOPE_NOTE = "This is not a finance, theft or write-off check."
_CHART_HEIGHT = 110
_RECALL_NOTES = {RecallStatus.NONE_FOUND: "No recall was found.", RecallStatus.FIXED: "Its recalls have been fixed."}


def format_expiry(record: MotRecord, analysis: HistoryAnalysis) -> str:
    """Return the headline that states when the MOT ends or is first due."""
    if analysis.mot_expiry:
        label = "MOT until" if analysis.mot_expiry >= record.retrieved_on else "MOT expired on"
        return f"{label} {format_long_date(analysis.mot_expiry)}"
    if record.first_test_due:
        return f"First MOT due {format_long_date(record.first_test_due)}"
    return "No MOT pass is recorded"


def format_source(record: MotRecord) -> str:
    """Return the sentences that state the recall status, and the origin, date and scope of `record`."""
    if record.is_synthetic:
        return f"This MOT history is made up. {SCOPE_NOTE}"
    source = f"MOT history from the DVSA, checked on {format_long_date(record.retrieved_on)}."
    return f"{_RECALL_NOTES.get(record.recall, '')} {source} {SCOPE_NOTE}".strip()


def list_printed_warnings(appraisal: Appraisal, unit: str) -> list[str]:
    """Return the MOT warnings and the unconfirmed assumptions of `appraisal`, for a PDF."""
    analysis = analyze_appraisal(appraisal, unit)
    warnings = [warning.message for warning in analysis.warnings] if analysis else []
    return warnings + [ASSUMPTION_NOTES[name] for name in appraisal.assumed_fields]


def build_mileage_chart(analysis: HistoryAnalysis) -> Chart:
    """Return the chart of the recorded mileages, with each fall in red. `analysis` must have a reading."""
    days, miles = zip(*analysis.mileage_series, strict=True)
    readings = {
        "day": [day.isoformat() for day in days],
        "miles": miles,
        "colour": [palette.RED if day in analysis.rollback_dates else palette.BLUE for day in days],
    }
    return Chart(
        f"{miles[-1]:,} miles in {days[-1]:%B %Y}",
        bind_datasets(_build_mileage_template(), readings=readings),
        "The mileage recorded at each MOT test.",
    )


@cache
def _build_mileage_template() -> dict[str, Any]:
    readings = build_named_data_chart("readings").encode(
        x=alt.X("day:T", title=None, axis=alt.Axis(format="%Y", tickCount="year"), scale=alt.Scale(nice="year")),
        y=alt.Y("miles:Q", title=None, axis=alt.Axis(format="~s", tickCount=3)),
    )
    tooltip = [
        alt.Tooltip("day:T", title="Tested", format="%-d %B %Y"),
        alt.Tooltip("miles:Q", title="Miles", format=","),
    ]
    points = readings.mark_circle(size=60, opacity=1).encode(color=alt.Color("colour:N", scale=None), tooltip=tooltip)
    return build_vega_template(readings.mark_line(color=palette.BLUE), points, height=_CHART_HEIGHT)
