"""Seeded synthetic MOT histories for the demo dealership."""

import random
from datetime import UTC, date, datetime, time, timedelta

from leafsim.mot.records import Defect, MotRecord, MotTest, RecallStatus

_ADVISORIES = ("Front tyre close to the legal limit", "Rear brake pads wearing thin", "Windscreen chipped")


def generate_history(seed: str, first_registered: date, mileage: int, today: date) -> MotRecord:
    """Return a history that is seeded by `seed` and consistent with `mileage` as of `today`."""
    generator = random.Random(seed)
    age_days = (today - first_registered).days
    tests = []
    for elapsed_days in range(3 * 365, age_days + 1, 365):
        day = first_registered + timedelta(days=elapsed_days)
        miles = int(mileage * (elapsed_days - generator.randrange(90)) / age_days)
        defects = tuple(Defect(text, "ADVISORY", False) for text in _ADVISORIES if generator.random() < 0.25)
        tests.append(
            MotTest(datetime.combine(day, time(10), UTC), True, miles, "MI", day + timedelta(days=365), defects)
        )
    return MotRecord(
        today,
        RecallStatus.OUTSTANDING if generator.random() < 0.05 else RecallStatus.NONE_FOUND,
        tuple(tests),
        registered=first_registered,
        first_test_due=None if tests else first_registered + timedelta(days=3 * 365),
        is_synthetic=True,
    )
