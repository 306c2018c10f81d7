"""The effect of optional columns (trim, colour, mpg...) on log price. A missing value contributes exactly 0."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from leafsim.pricing.encoding import BY_ENGINE, BY_MODEL, BY_VARIANT, DECIMAL_YEAR, ROUNDED_AGE, EncodedVehicles
from leafsim.pricing.model.additive import (
    CENTRED_AGE,
    INTERCEPT,
    NEGLIGIBLE_PENALTY,
    AdditiveModel,
    Contributions,
    FittedTerm,
    Term,
    apply_cohort_decay,
)
from leafsim.pricing.model.trim_ngrams import TrimNgramModel
from leafsim.pricing.valuation_date import DateRange
from leafsim.vehicles.schema import TRIM

MAX_EXTRA_FEATURES = 10  # more would crowd the form, and each doubles the Shapley coalitions for a comparable
_MAX_SELECTION_ROWS = 20_000
_MAX_INTERACTION_FEATURES = 3  # with more features, almost every interaction group has a single row
_MAX_Z_SCORE = 4  # standard deviations
_BINS_PER_STD = 2

_BY_VARIANT_AND_AGE = (*BY_VARIANT, ROUNDED_AGE)
_EXPECTED_VALUE_TERMS = [
    Term(INTERCEPT, penalty=NEGLIGIBLE_PENALTY),
    Term(INTERCEPT, BY_MODEL, penalty=0.5),
    Term(INTERCEPT, BY_ENGINE, penalty=2),
    Term(INTERCEPT, covariate=CENTRED_AGE),
]


@dataclass(frozen=True)
class ExpectedValueModel:
    """The expected value of a numeric feature such as mpg, given the model, engine and age.

    The core model already prices those attributes, so only the deviation from this value is informative.
    """

    additive_model: AdditiveModel
    residual_std: float

    @classmethod
    def fit(cls, vehicles: EncodedVehicles, name: str) -> Self:
        """Return a model of the column `name`, fitted to the rows in which it is present."""
        present = vehicles.take(np.isfinite(vehicles[name]))
        additive_model = AdditiveModel.fit(_EXPECTED_VALUE_TERMS, present, present[name])
        return cls(additive_model, float(np.std(present[name] - additive_model.predict(present))) or 1.0)

    def compute_z_scores(self, vehicles: EncodedVehicles, name: str) -> np.ndarray:
        """Return the standardized residuals of the column `name`, clipped to ±_MAX_Z_SCORE."""
        return np.clip(
            (vehicles[name] - self.additive_model.predict(vehicles)) / self.residual_std, -_MAX_Z_SCORE, _MAX_Z_SCORE
        )


@dataclass(frozen=True)
class ExtraFeatureModel:
    """An additive model of the core model's residuals on the extra features."""

    feature_names: list[str]
    expected_value_models: dict[str, ExpectedValueModel]  # one per numeric feature
    trim_model: TrimNgramModel | None
    additive_model: AdditiveModel

    @classmethod
    def fit(
        cls, vehicles: EncodedVehicles, residuals: np.ndarray, names: list[str], level_terms: Sequence[FittedTerm] = ()
    ) -> Self:
        """Fit the features in `names` to the core model's `residuals` and return the model.

        `level_terms` are the core model's terms, which are refitted jointly with the trim n-grams.
        """
        names = [name for name in names if vehicles.has_values(name)]
        if not names:
            return cls([], {}, None, AdditiveModel([]))
        trim_model = None
        if TRIM in names and TRIM in vehicles.categories:
            has_trim = np.isfinite(vehicles[TRIM])
            # Partial out the other features first, or the n-grams would absorb the effects of power and condition.
            other_effects = cls.fit(vehicles, residuals, [name for name in names if name != TRIM]).predict(vehicles)
            trim_model = TrimNgramModel.fit(
                vehicles.take(has_trim), (residuals - other_effects)[has_trim], list(level_terms)
            )
            residuals = residuals - trim_model(vehicles)
        expected_value_models = {
            name: ExpectedValueModel.fit(vehicles, name) for name in names if name not in vehicles.categories
        }
        terms = [
            term for name in names for term in _build_feature_terms(name, is_numeric=name in expected_value_models)
        ]
        if 1 < len(names) <= _MAX_INTERACTION_FEATURES:
            terms.append(Term(names[-1], (*_BY_VARIANT_AND_AGE, *names), penalty=6))
        terms = apply_cohort_decay(terms, DateRange.from_decimal_years(vehicles[DECIMAL_YEAR]))
        return cls(
            names,
            expected_value_models,
            trim_model,
            AdditiveModel.fit(terms, _add_z_score_columns(vehicles, expected_value_models), residuals),
        )

    def compute_contributions(self, vehicles: EncodedVehicles) -> Contributions:
        """Return each extra feature's contribution to log price."""
        if not any(vehicles.has_values(name) for name in self.feature_names):
            return {name: np.zeros(len(vehicles)) for name in self.feature_names}
        contributions = self.additive_model.compute_contributions(
            _add_z_score_columns(vehicles, self.expected_value_models)
        )
        if self.trim_model and vehicles.has_values(TRIM):
            contributions[TRIM] += self.trim_model(vehicles)
        return contributions

    def predict(self, vehicles: EncodedVehicles) -> np.ndarray:
        """Return the total contribution of the extra features to each vehicle's log price."""
        return sum(self.compute_contributions(vehicles).values(), np.zeros(len(vehicles)))

    def count_present_features(self, vehicles: EncodedVehicles) -> np.ndarray:
        """Return the number of non-missing extra features of each vehicle."""
        return sum((np.isfinite(vehicles[name]) for name in self.feature_names), np.zeros(len(vehicles)))


def select_extra_features(vehicles: EncodedVehicles, residuals: np.ndarray, names: list[str]) -> list[str]:
    """Return the MAX_EXTRA_FEATURES of `names` with the lowest two-fold cross-validation error, in their order."""
    rows = np.random.default_rng(0).permutation(len(residuals))[:_MAX_SELECTION_ROWS]
    first_half, second_half = np.array_split(rows, 2)

    def compute_validation_error(name: str) -> float:
        total_error = 0.0
        for training_rows, holdout_rows in ((first_half, second_half), (second_half, first_half)):
            single_feature_model = ExtraFeatureModel.fit(vehicles.take(training_rows), residuals[training_rows], [name])
            total_error += np.abs(
                residuals[holdout_rows] - single_feature_model.predict(vehicles.take(holdout_rows))
            ).sum()
        return total_error

    selected_names = sorted(names, key=compute_validation_error)[:MAX_EXTRA_FEATURES]
    return [name for name in names if name in selected_names]


def _get_z_score_column(name: str) -> str:
    return f"{name} surprise"


def _get_bin_column(name: str) -> str:
    return f"{name} band"


def _add_z_score_columns(
    vehicles: EncodedVehicles, expected_value_models: dict[str, ExpectedValueModel]
) -> EncodedVehicles:
    columns = {}
    for name, model in expected_value_models.items():
        z_scores = model.compute_z_scores(vehicles, name)
        columns[_get_z_score_column(name)] = z_scores
        columns[_get_bin_column(name)] = np.round(z_scores * _BINS_PER_STD)
    return vehicles.with_columns(columns)


def _build_feature_terms(name: str, is_numeric: bool) -> list[Term]:
    """Return the hierarchy of terms for the extra feature `name`."""
    # Trim and numeric features such as mpg identify a variant, so they get lower penalties than colour and the like.
    identifies_variant = is_numeric or name == TRIM
    terms = [
        Term(name, (name,), penalty=5 if name == TRIM else 30),
        Term(name, (*BY_MODEL, name), penalty=15 if identifies_variant else 30),
    ]
    if is_numeric:
        terms.append(Term(name, covariate=_get_z_score_column(name), penalty=20))
        terms.append(Term(name, (_get_bin_column(name),), penalty=40))
    if identifies_variant:
        terms.append(Term(name, (*BY_ENGINE, name), penalty=8))
        terms.append(Term(name, (*_BY_VARIANT_AND_AGE, name), penalty=8))
    return terms
