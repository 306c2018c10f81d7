"""MOT records, and their parser for the DVSA's responses."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from enum import StrEnum
from typing import Any

from leafsim.vehicles.basis import KM_PER_MILE


class RecallStatus(StrEnum):
    OUTSTANDING = "Yes"
    FIXED = "No"
    NONE_FOUND = "Unknown"
    UNAVAILABLE = "Unavailable"


@dataclass(frozen=True)
class Defect:
    text: str
    type: str | None = None
    dangerous: bool | None = None


@dataclass(frozen=True)
class MotTest:
    completed_at: datetime
    passed: bool
    odometer_value: int | None = None
    odometer_unit: str | None = None
    expiry_date: date | None = None
    defects: tuple[Defect, ...] = ()
    registration: str | None = None
    test_number: str | None = None
    data_source: str | None = None

    @property
    def lists_defects(self) -> bool:
        """Return whether `defects` is complete. The records of Northern Irish tests omit them."""
        return self.data_source != "DVA NI"

    @property
    def miles(self) -> int | None:
        """The odometer reading in miles, or None if the value or its unit is unknown."""
        if self.odometer_value is None or self.odometer_unit not in {"MI", "KM"}:
            return None
        return round(self.odometer_value / (KM_PER_MILE if self.odometer_unit == "KM" else 1))


@dataclass(frozen=True)
class MotRecord:
    """Either response shape. `tests` is in chronological order; an untested vehicle has `first_test_due`."""

    retrieved_on: date
    recall: RecallStatus
    tests: tuple[MotTest, ...] = ()
    registration: str | None = None
    make: str | None = None
    model: str | None = None
    fuel: str | None = None
    colour: str | None = None
    engine_cc: int | None = None
    manufacture_year: int | None = None
    first_used: date | None = None
    registered: date | None = None
    manufactured: date | None = None
    first_test_due: date | None = None
    is_synthetic: bool = False


def _parse_date(value: str | None) -> date | None:
    return datetime.fromisoformat(value).date() if value else None


def _parse_integer(value: object) -> int | None:
    return int(str(value)) if str(value).isdecimal() else None


def _parse_text(value: object) -> str | None:
    return None if value is None else str(value)


_VEHICLE_FIELDS: dict[str, tuple[str, Any]] = {
    "registration": ("registration", _parse_text),
    "make": ("make", _parse_text),
    "model": ("model", _parse_text),
    "fuel": ("fuelType", _parse_text),
    "colour": ("primaryColour", _parse_text),
    "engine_cc": ("engineSize", _parse_integer),
    "manufacture_year": ("manufactureYear", _parse_integer),
    "first_used": ("firstUsedDate", _parse_date),
    "registered": ("registrationDate", _parse_date),
    "manufactured": ("manufactureDate", _parse_date),
    "first_test_due": ("motTestDueDate", _parse_date),
}
_TEST_FIELDS: dict[str, tuple[str, Any]] = {
    "odometer_value": ("odometerValue", _parse_integer),
    "odometer_unit": ("odometerUnit", _parse_text),
    "expiry_date": ("expiryDate", _parse_date),
    "registration": ("registrationAtTimeOfTest", _parse_text),
    "test_number": ("motTestNumber", _parse_text),
    "data_source": ("dataSource", _parse_text),
}


def _parse_fields(data: Any, schema: dict[str, tuple[str, Any]]) -> dict[str, Any]:
    return {name: parse(data.get(key)) for name, (key, parse) in schema.items()}


def _parse_test(data: Any) -> MotTest:
    values = _parse_fields(data, _TEST_FIELDS)
    if data.get("odometerResultType", "READ") != "READ":
        values["odometer_value"] = None
    completed_at = datetime.fromisoformat(data["completedDate"])
    return MotTest(
        completed_at.replace(tzinfo=completed_at.tzinfo or UTC),
        {"PASSED": True, "FAILED": False}[data["testResult"]],
        defects=tuple(
            Defect(str(item.get("text") or ""), _parse_text(item.get("type")), item.get("dangerous"))
            for item in data.get("defects") or ()
        ),
        **values,
    )


def parse_vehicle(data: Any, retrieved_on: date) -> MotRecord:
    """Parse an API response. Raises ValueError if `data` has neither shape."""
    try:
        recall = data["hasOutstandingRecall"]
        return MotRecord(
            retrieved_on,
            RecallStatus(recall) if recall in RecallStatus else RecallStatus.UNAVAILABLE,
            tuple(sorted(map(_parse_test, data.get("motTests") or ()), key=lambda test: test.completed_at)),
            **_parse_fields(data, _VEHICLE_FIELDS),
        )
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError("data is not a vehicle record") from error
