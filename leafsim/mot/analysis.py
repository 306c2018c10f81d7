"""Mileage, expiry, defects and warnings derived from a vehicle record."""

import re
from dataclasses import dataclass
from datetime import date, timedelta
from enum import Enum, StrEnum, auto

from leafsim.mot.records import Defect, MotRecord, MotTest, RecallStatus
from leafsim.vehicles.formatting import format_long_date
from leafsim.vehicles.text import normalize_key

ROLLBACK_TOLERANCE_MILES = 100


class WarningCode(Enum):
    ODOMETER_ROLLBACK = auto()
    MILEAGE_BELOW_LAST_MOT = auto()
    MOT_EXPIRED = auto()
    LAST_TEST_FAILED = auto()
    RECALL_OUTSTANDING = auto()
    RECALL_UNAVAILABLE = auto()
    REGISTRATION_CHANGED = auto()
    VEHICLE_MISMATCH = auto()


class DefectCategory(StrEnum):
    """The kind of a defect. Stored preferences depend on the order of the members."""

    TYRES = "Tyres and wheels"
    BRAKES = "Brakes"
    SUSPENSION = "Suspension and steering"
    LIGHTS = "Lights"
    GLASS = "Glass and wipers"
    ENGINE = "Engine and exhaust"
    BODYWORK = "Bodywork and corrosion"
    OTHER = "Other"


# The first match wins: "wheel bearing" is suspension, and "brake pipe corroded" is brakes.
_CATEGORY_PATTERNS = {
    DefectCategory.LIGHTS: r"lamps?\b|\b(head)?lights?\b(?! misting)|\bindicator",
    DefectCategory.BRAKES: r"brak(e|ing)",
    DefectCategory.SUSPENSION: r"suspension|steering|shock abs|spring|ball joint|track rod|anti-roll|bearing",
    DefectCategory.TYRES: r"\btyre|\bwheels?\b(?! arch)",
    DefectCategory.GLASS: r"windscreen|wiper|washer|mirror",
    DefectCategory.ENGINE: r"exhaust|emission|engine|oil leak|catalyst",
    DefectCategory.BODYWORK: r"corro|\bsill|\bbody|bumper|\bdoor|wheel arch",
}


@dataclass(frozen=True)
class HistoryWarning:
    code: WarningCode
    message: str


@dataclass(frozen=True)
class HistoryAnalysis:
    """`suggested_mileage` is an assumption. `open_defects` holds the defects of the latest test."""

    mileage_series: tuple[tuple[date, int], ...]
    rollback_dates: tuple[date, ...]  # of the readings that are below an earlier one
    last_mileage: int | None
    suggested_mileage: int | None
    mot_expiry: date | None
    recent_failures: tuple[MotTest, ...]
    open_defects: dict[DefectCategory, list[Defect]]
    warnings: tuple[HistoryWarning, ...]


def categorize_defect(defect: Defect) -> DefectCategory:
    matches = (category for category, pattern in _CATEGORY_PATTERNS.items() if re.search(pattern, defect.text.lower()))
    return next(matches, DefectCategory.OTHER)


def build_mileage_series(record: MotRecord) -> list[tuple[date, int]]:
    """Return each test day's last reading, in miles.

    A KM reading that is inconsistent as kilometres but consistent as miles with the MI readings is taken as miles.
    """
    daily_tests = {test.completed_at.date(): (test, test.miles) for test in record.tests if test.miles}
    readings = [(day, miles) for day, (test, miles) in daily_tests.items() if test.odometer_unit == "MI"]
    series = []
    for day, (test, miles) in daily_tests.items():
        if test.odometer_unit == "KM" and test.odometer_value:
            lower_bound = max((value for other_day, value in readings if other_day < day), default=0)
            upper_bound = min((value for other_day, value in readings if other_day > day), default=float("inf"))
            if miles < lower_bound - ROLLBACK_TOLERANCE_MILES and lower_bound <= test.odometer_value <= upper_bound:
                miles = test.odometer_value
        series.append((day, miles))
    return series


def _suggest_mileage(record: MotRecord, series: list[tuple[date, int]], today: date) -> int | None:
    """Extrapolate from the latest reading that is at least 18 months before the last, or else from first use."""
    last_day, last_miles = series[-1]
    baselines = [point for point in series if (last_day - point[0]).days >= 540]
    first_day, first_miles = baselines[-1] if baselines else (record.first_used or record.registered or last_day, 0)
    if first_day >= last_day:
        return None
    daily_miles = (last_miles - first_miles) / (last_day - first_day).days
    return max(last_miles, int(round(last_miles + daily_miles * (today - last_day).days, -2)))


def analyze_history(record: MotRecord, today: date, entered_mileage: float | None = None) -> HistoryAnalysis:
    """Analyze `record` as of `today`. `entered_mileage` is in miles."""
    warnings: list[HistoryWarning] = []

    def add_warning(code: WarningCode, message: str) -> None:
        warnings.append(HistoryWarning(code, message))

    series = build_mileage_series(record)
    peak_day, peak_miles, rollback_dates = date.min, 0, []
    for day, miles in series:
        if miles < peak_miles - ROLLBACK_TOLERANCE_MILES:
            rollback_dates.append(day)
            if len(rollback_dates) == 1:
                change = f"from {peak_miles:,} in {peak_day:%B %Y} to {miles:,} in {day:%B %Y}"
                add_warning(WarningCode.ODOMETER_ROLLBACK, f"The recorded mileage went down {change}.")
        if miles > peak_miles:
            peak_day, peak_miles = day, miles
    suggested_mileage = _suggest_mileage(record, series, today) if series and not warnings else None
    last_mileage = series[-1][1] if series else None
    if entered_mileage is not None and last_mileage and entered_mileage < last_mileage:
        add_warning(
            WarningCode.MILEAGE_BELOW_LAST_MOT,
            f"The mileage entered, {entered_mileage:,.0f} miles, is below the last MOT reading of {last_mileage:,}.",
        )
    expiry = max((test.expiry_date for test in record.tests if test.passed and test.expiry_date), default=None)
    if (due_date := expiry or record.first_test_due) and due_date < today:
        add_warning(WarningCode.MOT_EXPIRED, f"The MOT was due on {format_long_date(due_date)}, and none is recorded.")
    if record.tests and not record.tests[-1].passed:
        add_warning(WarningCode.LAST_TEST_FAILED, "The car failed its latest MOT test.")
    if record.recall is RecallStatus.OUTSTANDING:
        add_warning(WarningCode.RECALL_OUTSTANDING, "The car has an outstanding safety recall.")
    elif record.recall is RecallStatus.UNAVAILABLE:
        add_warning(WarningCode.RECALL_UNAVAILABLE, "Recalls could not be checked.")
    registrations = {normalize_key(test.registration or "").upper() for test in record.tests}
    current = normalize_key(record.registration or "").upper()
    if current and (previous := sorted(value for value in registrations if value and value != current)):
        add_warning(WarningCode.REGISTRATION_CHANGED, f"The car was previously tested as {', '.join(previous)}.")

    open_defects: dict[DefectCategory, list[Defect]] = {}
    for defect in dict.fromkeys(record.tests[-1].defects if record.tests else ()):
        if defect.type != "PRS":  # PRS: repaired at the test station.
            open_defects.setdefault(categorize_defect(defect), []).append(defect)
    cutoff = today - timedelta(days=730)
    failures = tuple(test for test in record.tests if not test.passed and test.completed_at.date() >= cutoff)
    return HistoryAnalysis(
        tuple(series),
        tuple(rollback_dates),
        last_mileage,
        suggested_mileage,
        expiry,
        failures,
        open_defects,
        tuple(warnings),
    )
