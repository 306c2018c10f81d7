"""Value one vehicle or a batch from training artifacts. Every price is computed in `Pricer._build_estimates`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from leafsim import guide
from leafsim.pricing.adverts.evidence import NO_ADVERT_EVIDENCE, AdvertEvidence, PriceOffsets, Subject
from leafsim.pricing.adverts.stock_level import winsorize_residuals
from leafsim.pricing.artifacts import TrainingArtifacts
from leafsim.pricing.catalogue import ModelKey
from leafsim.pricing.comparable_selection import ComparableSelector
from leafsim.pricing.encoding import DECIMAL_YEAR, EncodedVehicles
from leafsim.pricing.explain import shapley
from leafsim.pricing.explain.comparables import ComparableAdjuster
from leafsim.pricing.explain.scatter import ScatterSampler
from leafsim.pricing.explain.waterfall import Waterfall, round_prices
from leafsim.pricing.input_validation import ValidatedVehicle, VehicleValidator
from leafsim.pricing.model.market_model import impute_ages
from leafsim.pricing.model.price_model import LogPrices
from leafsim.pricing.plate_years import compute_year_uncertainty
from leafsim.pricing.training.metrics import SIMILARITY
from leafsim.pricing.uncertainty.confidence import ConfidenceClassifier, HalfWidthComponents, count_advert_groups
from leafsim.pricing.uncertainty.features import ReferenceSet
from leafsim.pricing.valuation import OWN_STOCK, Comparable, Estimate, Refusal, Valuation
from leafsim.pricing.valuation_date import DateSpec, ValuationDate
from leafsim.vehicles.basis import PriceBasis
from leafsim.vehicles.schema import (
    FUEL,
    MAKE,
    MILEAGE,
    MODEL,
    PRICE,
    SALE_DATE,
    SALE_TYPE,
    YEAR,
    Vehicle,
    select_present_columns,
)
from leafsim.vehicles.titles.specs import ELECTRIC

_BATCH_SIZE = 2_500  # bounds the memory of the leaf and neighbour arrays
_MAX_CONCURRENT_BATCHES = 2  # one batch's search releases the GIL while the other runs Python code
_MIN_TRADE_SALES = 10  # to predict a trade price
_LEVEL_SAMPLE_SIZE = 200  # the latest retail sales, which show the dealer's level
_Z_SCORE_80 = 1.2816  # half-width of the central 80% of a standard normal distribution


class _AdvertRequest(NamedTuple):
    """The advert evidence of one batch, with its offsets and the options for selecting comparables from it."""

    evidence: AdvertEvidence
    offsets: PriceOffsets
    with_comparables: bool
    same_model_first: bool = True
    excluded_ids: Collection[int] = ()


def find_missing_key_attributes(columns: Collection[str]) -> list[str]:
    """Return the attributes that a confident price requires and that are not in `columns`."""
    return [name for name in (MODEL, YEAR, MILEAGE) if name not in columns]


def _build_column_reader(column: pd.Series) -> Callable[[Any], np.ndarray]:
    """Return a function from row positions to the values of `column`, as objects."""
    if column.dtype != "category":
        values = column.array
        return lambda rows: np.asarray(values.take(rows), object)
    # pandas would convert every category on each call. The code of a missing value is -1.
    labels, codes = np.array([*column.cat.categories, np.nan], object), column.cat.codes.to_numpy()
    return lambda rows: labels[codes[rows]]


class Pricer:
    """Compute valuations from one market's training artifacts."""

    def __init__(self, artifacts: TrainingArtifacts, basis: PriceBasis, base_basis: PriceBasis | None) -> None:
        """`base_basis` is the basis of the base market, if there is one."""
        self.artifacts = artifacts
        self.basis = basis
        self._base_basis = base_basis
        self.model = artifacts.parameters.model
        self.catalogue = artifacts.parameters.catalogue

    def resolve_valuation_date(self, on: DateSpec) -> ValuationDate:
        """Return the date at which this market values a request for `on`."""
        return ValuationDate.from_spec(on, self.basis, self.artifacts.parameters.date_range)

    def value_vehicle(
        self,
        vehicle: Mapping[str, Any],
        on: DateSpec = None,
        same_model_first: bool = True,
        excluded_ids: Collection[int] = (),
        evidence: AdvertEvidence = NO_ADVERT_EVIDENCE,
    ) -> Valuation | Refusal:
        """Return the valuation of `vehicle`, or a `Refusal`. Rows with `excluded_ids` are not used as comparables."""
        valuation_date = self.resolve_valuation_date(on)
        validated = self.validator(vehicle, valuation_date.decimal_year)
        if isinstance(validated, Refusal):
            return validated
        encoded = self.catalogue.encode_vehicles([validated.vehicle], valuation_date.decimal_year)
        contributions = self.model.root_model.compute_contributions(encoded)
        leaves = self.model.get_leaf_indices(encoded, contributions)
        log_prices = self.model.predict_stages(encoded, contributions)
        offsets = evidence.compute_offsets([validated.vehicle], log_prices.final, valuation_date.decimal_year)
        request = _AdvertRequest(evidence, offsets, True, same_model_first, excluded_ids)
        [estimate] = self._build_estimates([validated], encoded, log_prices, leaves, valuation_date, request)
        level_steps = {shapley.DEALER_LEVEL_STEP: float(offsets.dealer_level[0])}

        def explain_comparable(comparable: Comparable) -> Waterfall:
            if comparable.advert:
                return self._explain_advert(estimate, comparable, valuation_date, float(offsets.dealer_level[0]))
            rows = self.artifacts.get_row_positions([comparable.id])
            baseline = self._adjuster.mask_unspecified_features(encoded, rows)
            model = self._adjuster.get_adjustment_model(rows[0], comparable.same_model)
            steps = level_steps | {shapley.SELLER_LEVEL_STEP: -float(self._adjuster.source_levels[rows[0]])}
            return shapley.explain_from_comparable(
                model, encoded, baseline, estimate, comparable, self.basis.unit, steps
            )

        return Valuation(
            **vars(estimate),
            basis=self.basis,
            similarity_percentile_rank=float(np.mean(self._holdout_similarities < estimate.same_model_similarity)),
            _build_scatter=lambda: self._scatter_sampler(encoded, leaves[0], estimate.comparables),
            _explain_from_mean=lambda: shapley.explain_from_mean(
                self.model,
                encoded,
                contributions,
                log_prices,
                estimate,
                self.basis.unit,
                level_steps | {shapley.ADVERTS_STEP: float(offsets.adverts[0])},
            ),
            _explain_from_comparable=explain_comparable,
        )

    def estimate_all(
        self,
        vehicles: Sequence[Mapping[str, Any]],
        on: DateSpec = None,
        with_comparables: bool = False,
        evidence: AdvertEvidence = NO_ADVERT_EVIDENCE,
    ) -> list[Estimate | Refusal]:
        """Return an `Estimate` or a `Refusal` for each of `vehicles`, in order."""
        valuation_date = self.resolve_valuation_date(on)
        results = [self.validator(vehicle, valuation_date.decimal_year) for vehicle in vehicles]
        validated = {index: result for index, result in enumerate(results) if isinstance(result, ValidatedVehicle)}
        # Vehicles of one model search the same part of the index, so batching them together is faster.
        indices = sorted(validated, key=lambda index: validated[index].vehicle.get(MODEL) or "")
        batches = [indices[start : start + _BATCH_SIZE] for start in range(0, len(indices), _BATCH_SIZE)]

        def estimate_batch(batch: list[int]) -> list[Estimate]:
            return self._estimate_batch(
                [validated[index] for index in batch], valuation_date, with_comparables, evidence
            )

        estimates: dict[int, Estimate] = {}
        with ThreadPoolExecutor(_MAX_CONCURRENT_BATCHES) as pool:
            for batch, batch_estimates in zip(batches, pool.map(estimate_batch, batches), strict=True):
                estimates.update(zip(batch, batch_estimates, strict=True))
        return [result if isinstance(result, Refusal) else estimates[index] for index, result in enumerate(results)]

    def _estimate_batch(
        self,
        batch: list[ValidatedVehicle],
        valuation_date: ValuationDate,
        with_comparables: bool,
        evidence: AdvertEvidence,
    ) -> list[Estimate]:
        encoded = self.catalogue.encode_vehicles(
            [validated_vehicle.vehicle for validated_vehicle in batch], valuation_date.decimal_year
        )
        contributions = self.model.root_model.compute_contributions(encoded)
        leaves = self.model.get_leaf_indices(encoded, contributions)
        log_prices = self.model.predict_stages(encoded, contributions)
        offsets = evidence.compute_offsets(
            [item.vehicle for item in batch], log_prices.final, valuation_date.decimal_year
        )
        request = _AdvertRequest(evidence, offsets, with_comparables)
        return self._build_estimates(batch, encoded, log_prices, leaves, valuation_date, request)

    def _explain_advert(
        self, estimate: Estimate, comparable: Comparable, valuation_date: ValuationDate, dealer_level: float
    ) -> Waterfall:
        """Return the waterfall from an advert or a stock car, which is not among the training rows."""
        assert comparable.advert
        decimal_years = valuation_date.decimal_year - np.array([0, comparable.years_earlier])
        validated = self.validator(comparable.car, decimal_years[1])
        vehicle = validated.vehicle if isinstance(validated, ValidatedVehicle) else validated.car
        encoded = self.catalogue.encode_vehicles([estimate.car, vehicle], decimal_years)
        label = shapley.DEALER_LEVEL_STEP if comparable.seller == OWN_STOCK else shapley.SELLER_LEVEL_STEP
        steps = {label: dealer_level - comparable.advert.seller_level}
        return shapley.explain_from_comparable(
            self.model, encoded.take([0]), encoded.take([1]), estimate, comparable, self.basis.unit, steps
        )

    @cached_property
    def log_level_over_guide(self) -> float | None:
        """Return the mean log of the latest retail prices over the guide's, or None if the guide is not the base."""
        if not (self._base_basis and self._base_basis.is_guide):
            return None
        vehicles = self.reference_set.vehicles.take(slice(self.basis.vehicle_count))
        retail_rows = np.flatnonzero(vehicles[SALE_TYPE] != 1)
        rows = retail_rows[np.argsort(-vehicles[DECIMAL_YEAR][retail_rows], kind="stable")[:_LEVEL_SAMPLE_SIZE]]
        rows = rows[self.model.root_model.is_known_model(vehicles.take(rows)).astype(bool)]
        if not len(rows):
            return None
        log_prices = np.log(self.artifacts.vehicles[PRICE].to_numpy(float)[rows])
        return float(winsorize_residuals(log_prices - self.model.root_model.predict(vehicles.take(rows))).mean())

    def get_records(self, rows: Any) -> list[Vehicle]:
        """Return the training vehicles at `rows` as dictionaries of `record_columns`."""
        columns = [read_column(rows).tolist() for read_column in self._record_readers]
        return [dict(zip(self.record_columns, values, strict=True)) for values in zip(*columns, strict=True)]

    @cached_property
    def _record_readers(self) -> list[Callable[[Any], np.ndarray]]:
        return [_build_column_reader(self.artifacts.vehicles[name]) for name in self.record_columns]

    @cached_property
    def record_columns(self) -> list[str]:
        """Return the columns that describe a comparable."""
        return select_present_columns([*self.catalogue.columns, SALE_DATE], self.artifacts.vehicles)

    @cached_property
    def validator(self) -> VehicleValidator:
        """Return the validator of input vehicles for this market."""
        name_guide = self.model.root_model.guide
        validator = VehicleValidator(
            self.catalogue,
            name_guide,
            allow_make_fallback=self.artifacts.parameters.calibration.unseen_model_half_width is not None,
        )
        if name_guide and not self.basis.is_guide:
            dealer_rows = self.artifacts.vehicles.iloc[: self.basis.vehicle_count]
            validator.remove_year_limits(set(zip(dealer_rows[MAKE], dealer_rows[MODEL], strict=True)))
            electric = dealer_rows[dealer_rows[FUEL] == ELECTRIC]
            validator.normalizer.model_resolver.keep_electric_models(zip(electric[MAKE], electric[MODEL], strict=True))
        return validator

    @cached_property
    def reference_set(self) -> ReferenceSet:
        """Return the encoded training vehicles, with their leaf index and residuals."""
        vehicles = EncodedVehicles.from_frame(self.artifacts.vehicles, self.catalogue.extra_features, self.basis.unit)
        is_on_guide = self._base_basis is not None and self._base_basis.is_guide
        training_mask = ~self.artifacts.is_advert_group if is_on_guide else None
        return ReferenceSet(
            self.model, vehicles, self.artifacts.leaf_index, self.artifacts.parameters.residuals, training_mask
        )

    @cached_property
    def _holdout_similarities(self) -> np.ndarray:
        return self.artifacts.holdout_predictions[SIMILARITY].to_numpy()

    @cached_property
    def _group_counts(self) -> Mapping[ModelKey, int]:
        return count_advert_groups(self.artifacts.vehicles)

    @cached_property
    def _scatter_sampler(self) -> ScatterSampler:
        return ScatterSampler(self.reference_set, self.comparable_selector, self.artifacts)

    @cached_property
    def comparable_selector(self) -> ComparableSelector:
        """Return the selector of comparables from the training vehicles."""
        return ComparableSelector(self.artifacts.vehicles, self.reference_set.vehicles, self.artifacts.leaf_index)

    def _build_estimates(
        self,
        validated: list[ValidatedVehicle],
        vehicles: EncodedVehicles,
        log_prices: LogPrices,
        leaves: np.ndarray,
        valuation_date: ValuationDate,
        request: _AdvertRequest,
    ) -> list[Estimate]:
        """Return an `Estimate` per vehicle. Model, imputation, year and extrapolation half-widths add in quadrature."""
        calibration = self.artifacts.parameters.calibration
        log_price = log_prices.final + request.offsets.total
        # The default selection sets the confidence level, so that a request's options change only its comparables.
        selection = self.comparable_selector.select(vehicles, leaves)
        features = self.reference_set.compute_uncertainty_features(
            vehicles, leaves, log_prices.without_extras, selection.same_model_similarity
        )

        base_half_width = calibration.without_extras(features)
        model_half_width = calibration.interpolate_half_width(
            features, base_half_width, self.model.extra_feature_model.count_present_features(vehicles)
        )
        if calibration.unseen_model_half_width:
            model_half_width = np.where(
                features.model_count,
                model_half_width,
                np.maximum(model_half_width, calibration.unseen_model_half_width),
            )
        imputation_half_width = _Z_SCORE_80 * np.array(
            [validated_vehicle.imputation_std for validated_vehicle in validated]
        )
        extrapolation_half_width = self._compute_extrapolation_half_width(vehicles, valuation_date)
        year_uncertainty = compute_year_uncertainty([item.entered for item in validated], vehicles, self.model.predict)
        half_width = np.linalg.norm(
            [model_half_width, imputation_half_width, _Z_SCORE_80 * year_uncertainty.std, extrapolation_half_width],
            axis=0,
        )
        upper_half_width = np.maximum(half_width, year_uncertainty.next_year_premium)

        classifier = ConfidenceClassifier(
            calibration.thresholds,
            self.basis,
            valuation_date,
            find_missing_key_attributes(self.catalogue.attributes),
            self._group_counts,
        )
        rounded_prices = round_prices(np.exp([log_price, log_price - half_width, log_price + upper_half_width]))
        displayed_half_width = np.log(rounded_prices[2] / np.maximum(rounded_prices[1], 1)) / 2
        half_width_components = np.column_stack(
            [displayed_half_width, base_half_width, imputation_half_width, extrapolation_half_width]
        ).tolist()
        if len(request.excluded_ids) or not request.same_model_first:
            excluded_rows = self.artifacts.get_row_positions(request.excluded_ids)
            selection = self.comparable_selector.select(vehicles, leaves, request.same_model_first, excluded_rows)
        adjusted_comparables: list[list[Comparable]] = (
            self._adjuster.build_comparables(vehicles, log_prices.with_extras, selection)
            if request.with_comparables
            else [[] for _ in validated]
        )
        trade_prices = self._predict_trade_prices(vehicles, log_prices._replace(final=log_price))
        estimates = []
        for index, (validated_vehicle, row_features) in enumerate(zip(validated, features.to_rows(), strict=True)):
            estimate, low, high = rounded_prices[:, index].tolist()
            classification = classifier(
                validated_vehicle.vehicle, row_features, HalfWidthComponents(*half_width_components[index])
            )
            subject = Subject(
                validated_vehicle.vehicle,
                leaves[index],
                log_prices.with_extras[index],
                request.offsets.adverts[index],
                request.offsets.dealer_level[index],
                valuation_date.decimal_year,
            )
            if request.with_comparables:
                adjusted_comparables[index] = request.evidence.add_comparables(
                    subject,
                    adjusted_comparables[index],
                    self.record_columns,
                    request.same_model_first,
                    request.excluded_ids,
                )
            estimates.append(
                Estimate(
                    entered=validated_vehicle.entered,
                    car=validated_vehicle.vehicle,
                    imputed_specs=validated_vehicle.imputed_specs,
                    estimate=estimate,
                    low=low,
                    high=high,
                    confidence=classification.confidence,
                    reason=classification.reason,
                    reason_code=classification.reason_code,
                    note=" ".join(validated_vehicle.notes),
                    on=valuation_date.calendar_date,
                    outdated=valuation_date.is_outdated,
                    age=row_features.age,
                    similarity=row_features.mean_similarity,
                    same_model_similarity=row_features.same_model_similarity,
                    trade=trade_prices[index],
                    comparables=adjusted_comparables[index],
                    competing_prices=request.evidence.find_competing_prices(subject),
                )
            )
        return estimates

    def _compute_extrapolation_half_width(self, vehicles: EncodedVehicles, valuation_date: ValuationDate) -> np.ndarray:
        """Return the log-price half-width due to a valuation date outside the market's date range."""
        period = valuation_date.unobserved_period
        # A pretrained model's interval already widens with time.
        if self.model.core_model.is_pretrained or period.start == period.end:
            return np.zeros(len(vehicles))
        start, end = np.full(len(vehicles), period.start), np.full(len(vehicles), period.end)
        return guide.compute_extrapolation_half_width(start, end, impute_ages(vehicles), vehicles.decode_column(FUEL))

    def _predict_trade_prices(self, vehicles: EncodedVehicles, log_prices: LogPrices) -> list[int | None]:
        """Return each vehicle's trade price, or None if the market has fewer than _MIN_TRADE_SALES trade sales."""
        if self._trade_sale_count < _MIN_TRADE_SALES:
            return [None] * len(vehicles)
        trade_vehicles = vehicles.with_columns({SALE_TYPE: np.ones(len(vehicles))})
        discount = self.model.predict(trade_vehicles) - log_prices.with_extras
        return round_prices(np.exp(log_prices.final + discount)).tolist()

    @cached_property
    def _trade_sale_count(self) -> int:
        return int(np.nansum(self.reference_set.vehicles[SALE_TYPE]))

    @cached_property
    def _adjuster(self) -> ComparableAdjuster:
        is_dated = {True: bool(self.basis.as_of), False: bool(self._base_basis and self._base_basis.as_of)}
        return ComparableAdjuster(self.artifacts, self.reference_set.vehicles, self.get_records, is_dated)
