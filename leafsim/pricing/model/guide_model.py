"""The UK guide as a foundation model."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from leafsim.guide import UkGuide
from leafsim.guide.trims import BATTERY_KWH, BODY, TRIM_EFFECTS
from leafsim.pricing.encoding import AGE, DECIMAL_YEAR, EncodedVehicles, compute_age
from leafsim.pricing.model.additive import Contributions
from leafsim.vehicles.schema import ENGINE_SIZE, FUEL, MAKE, MILEAGE, MODEL, TRANSMISSION, TRIM, YEAR


@dataclass(frozen=True)
class GuideModel:
    """A `FoundationModel` that takes its parameters from the UK guide.

    Trim, body and battery have a contribution only where the encoded vehicles have that column.
    """

    dealer_weight: ClassVar[float] = 1.0
    is_pretrained: ClassVar[bool] = True
    is_monotonic_in_age: ClassVar[bool] = True

    guide: UkGuide
    mean_contributions: dict[str, float]  # over the market's rows; TRIM_EFFECTS are already centred, and have none

    @classmethod
    def fit(cls, guide: UkGuide, vehicles: EncodedVehicles) -> Self:
        """Return the model of `guide`, with its Shapley values centred on `vehicles`."""
        contributions = _compute_guide_contributions(guide, _decode_vehicles(vehicles))
        contributions = {name: values for name, values in contributions.items() if name not in TRIM_EFFECTS}
        return cls(guide, {name: float(values.mean()) for name, values in contributions.items()})

    @property
    def foundation(self) -> GuideModel:
        """This model, which has no base."""
        return self

    def compute_contributions(self, vehicles: EncodedVehicles) -> Contributions:
        """Return the guide's additive effects on log price, by attribute."""
        return _compute_guide_contributions(self.guide, self._substitute_unknown_models(vehicles))

    def predict(self, vehicles: EncodedVehicles, contributions: Contributions | None = None) -> np.ndarray:
        """Return the log price of each of `vehicles`."""
        return sum((contributions or self.compute_contributions(vehicles)).values(), np.zeros(len(vehicles)))

    def compute_shapley_values(
        self, vehicles: EncodedVehicles, contributions: Contributions | None = None
    ) -> Contributions:
        """Return each contribution less its mean, which is the Shapley value in an additive model."""
        contributions = contributions or self.compute_contributions(vehicles)
        return {name: values - self.mean_contributions.get(name, 0.0) for name, values in contributions.items()}

    def compute_index_adjustment(self, vehicles: EncodedVehicles) -> np.ndarray:
        """Return zeros: the price index is already among the guide's effects."""
        return np.zeros(len(vehicles))

    def hold_index_until(self, last_sale_year: float) -> Self:
        """Return this model unchanged: a market stores its own copy of the guide, with the index of that time."""
        return self

    def compute_cohort_decay(self, vehicles: EncodedVehicles) -> np.ndarray:
        """Return zeros: the guide's effects are by year of registration, and do not decay."""
        return np.zeros(len(vehicles))

    def compute_half_width(self, vehicles: EncodedVehicles, log_price: np.ndarray) -> np.ndarray:
        """Return the half-width of the guide's 80% interval in log price."""
        return self.guide.compute_half_width(self._substitute_unknown_models(vehicles), log_price)

    def is_known_model(self, vehicles: EncodedVehicles) -> np.ndarray:
        """Return a mask of the `vehicles` whose make and model the guide prices."""
        names = zip(vehicles.decode_column(MAKE), vehicles.decode_column(MODEL), strict=True)
        return np.array([name in self._advert_counts for name in names])

    def _substitute_unknown_models(self, vehicles: EncodedVehicles) -> dict[str, np.ndarray]:
        """Decode `vehicles`, with the most advertised model for an unknown one. The dealer's sales set its level."""
        columns = _decode_vehicles(vehicles)
        is_unknown = ~self.is_known_model(vehicles)
        if is_unknown.any():
            make, model = max(self._advert_counts, key=self._advert_counts.__getitem__)
            columns[MAKE][is_unknown], columns[MODEL][is_unknown] = make, model
            for name in columns.keys() & {TRIM, BODY}:  # the substitute's trim effects do not apply
                columns[name][is_unknown] = None
        return columns

    @cached_property
    def _advert_counts(self) -> dict[tuple[str, str], float]:
        return self.guide.models.set_index([MAKE, MODEL])["adverts"].to_dict()


def _compute_guide_contributions(guide: UkGuide, columns: dict[str, np.ndarray]) -> Contributions:
    effects = guide.compute_effects(columns)
    for name in (BODY, BATTERY_KWH):  # without a column of its own, it was read from the trim
        if name not in columns:
            effects[TRIM] = effects[TRIM] + effects[name]
    age_effect = effects.pop(YEAR)
    return {name: values for name, values in effects.items() if name in columns} | {AGE: age_effect}


def _decode_vehicles(vehicles: EncodedVehicles) -> dict[str, np.ndarray]:
    encoded_text = vehicles.categories.keys() & vehicles.columns.keys()
    text_columns = [MAKE, MODEL, FUEL, TRANSMISSION, *(name for name in (TRIM, BODY) if name in encoded_text)]
    columns = {name: vehicles.decode_column(name) for name in text_columns}
    columns[YEAR] = compute_age(vehicles[DECIMAL_YEAR], vehicles[AGE])  # the formula is its own inverse
    columns[MILEAGE] = vehicles.effective_miles
    columns[ENGINE_SIZE] = vehicles[ENGINE_SIZE]
    columns[DECIMAL_YEAR] = vehicles[DECIMAL_YEAR]
    if BATTERY_KWH in vehicles.columns and BATTERY_KWH not in vehicles.categories:
        columns[BATTERY_KWH] = vehicles[BATTERY_KWH]
    return columns
