"""The stored key of every attribute, and conversion to and from JSON and SQLite rows. Nothing is pickled.

The strings in the `map_keys` calls are the stored format. An attribute can be renamed freely, but changing a key needs
a migration. Named tuples inside JSON are stored as arrays, so the order of their fields is part of the format too.
"""

import io
import json
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, is_dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from types import NoneType, UnionType
from typing import Any, get_args

import numpy as np
from catboost import CatBoost
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override
from cattrs.preconf.json import make_converter

from leafsim.dealer.amount_rule import AmountRule, PriceBand
from leafsim.dealer.appraisal import Appraisal
from leafsim.dealer.backtest import Forecast
from leafsim.dealer.bids import BuyingCosts
from leafsim.dealer.draft import Draft
from leafsim.dealer.inventory import InventoryItem
from leafsim.dealer.offer import BuyerFee, DealTerms
from leafsim.dealer.part_exchange import ReplacementVehicle
from leafsim.dealer.preferences import Preferences
from leafsim.dealer.saved_appraisal import SavedAppraisal
from leafsim.guide import UkGuide
from leafsim.ingest.options import ImportOptions
from leafsim.markets.adverts.advert_file import AdvertFileMetadata
from leafsim.markets.market_data import Provenance
from leafsim.markets.source_file import SourceMetadata
from leafsim.mot.records import Defect, MotRecord, MotTest
from leafsim.pricing.adverts.advert_model import AdvertModel
from leafsim.pricing.artifacts import FittedParameters, TrainingArtifacts
from leafsim.pricing.catalogue import Catalogue, Trim, ValueRange, Variant, VariantIndex
from leafsim.pricing.encoding import GroupLookup
from leafsim.pricing.model.additive import AdditiveModel, FittedTerm, Term
from leafsim.pricing.model.boosting import ResidualBooster, TreeEnsemble, TreeFeature
from leafsim.pricing.model.extra_features import ExpectedValueModel, ExtraFeatureModel
from leafsim.pricing.model.guide_model import GuideModel
from leafsim.pricing.model.market_model import MarketModel, UnseenModelPrior
from leafsim.pricing.model.price_model import FoldModel, PriceModel
from leafsim.pricing.model.transfer import DealerAdjustment, TransferModel
from leafsim.pricing.model.trend import PriceTrend
from leafsim.pricing.model.trim_ngrams import TrimNgramModel
from leafsim.pricing.uncertainty.features import Residuals
from leafsim.pricing.uncertainty.intervals import (
    ConfidenceThresholds,
    GuideIntervalModel,
    IntervalCalibration,
    IntervalModel,
)
from leafsim.pricing.valuation_date import DateRange
from leafsim.similarity import LeafIndex
from leafsim.vehicles.basis import PriceBasis

KEY_TABLES: dict[type, dict[str, str]] = {}  # class -> attribute -> stored key

_converter = make_converter(detailed_validation=False)


class UnknownKeyError(ValueError):
    """Stored data has a key that is not in the key table of its class."""


@dataclass(frozen=True)
class Manifest:
    """The contents of a market's manifest.json."""

    name: str
    format: int = 0  # 0 for a market that is not on disk
    version: str = ""
    saved_at: str = ""  # ISO timestamp
    basis: PriceBasis = field(default_factory=PriceBasis)
    origin: Provenance = field(default_factory=Provenance)
    sources: tuple[SourceMetadata, ...] = ()
    advert_files: tuple[AdvertFileMetadata, ...] = ()
    checksums: dict[str, int] = field(default_factory=dict)  # file name -> CRC-32


def map_keys(cls: type, /, **keys: str) -> None:
    """Register the stored key of each attribute of `cls`, given as `attribute="key"`."""
    KEY_TABLES[cls] = keys


# learned.json
map_keys(
    FittedParameters,
    date_range="span",
    model="model",
    catalogue="catalogue",
    calibration="ranges",
    residuals="misses",
    fold_models="trial_models",
)
map_keys(DateRange, start="first", end="last")
map_keys(PriceModel, core_model="core", extra_feature_model="details", similarity_trees="similarity_trees")
map_keys(
    MarketModel,
    trend="movement",
    additive_model="curve",
    booster="trees",
    unseen_model_prior="like_models",
    date_range="span",
    uses_uk_index="follows_uk_prices",
    flat_index_period="flat_index_period",
)
map_keys(PriceTrend, knots="dates", levels="levels")
map_keys(AdditiveModel, terms="terms")
map_keys(FittedTerm, term="term", coefficients="effects", mean="mean")
map_keys(
    Term,
    attribute="attribute",
    group_by="by",
    penalty="penalty",
    covariate="times",
    covariate_range="between",
    ramp_up_dates="fading_in",
    ramp_down_dates="fading_out",
)
map_keys(GroupLookup, group_keys="groups", values="values")
map_keys(TreeEnsemble, features="inputs", catboost_model="booster")
map_keys(ResidualBooster, features="inputs", catboost_model="booster")
map_keys(TreeFeature, attribute="attribute", kind="asks", category="name", model_means="model_means")
map_keys(UnseenModelPrior, make_levels="make_levels")
map_keys(GuideModel, guide="guide", mean_contributions="average_car")
map_keys(TransferModel, base_model="base", adjustment="dealer", mean_base_contributions="dealers_average")
map_keys(
    DealerAdjustment,
    offset_model="level",
    trend="movement",
    mean_index_adjustment="usual_carry",
    dealer_model="own",
    dealer_weight="own_share",
)
map_keys(
    ExtraFeatureModel, feature_names="names", expected_value_models="usual", trim_model="words", additive_model="curve"
)
map_keys(ExpectedValueModel, additive_model="curve", residual_std="spread")
map_keys(TrimNgramModel, coefficients="effects", level_correction="relevelling")
map_keys(
    Catalogue,
    attributes="attributes",
    extra_features="details",
    unit="unit",
    categories="labels",
    value_ranges="extents",
    age_range="ages",
    variants="versions",
    trims="trims",
)
map_keys(ValueRange, minimum="least", maximum="most")
map_keys(VariantIndex, by_frequency="commonest_first")
map_keys(
    Variant,
    make="make",
    model="model",
    specs="fittings",
    vehicle_count="cars",
    log_price_offset="level",
    mean_age="mean_age",
    age_std="age_spread",
    years="years",
)
map_keys(Trim, make="make", model="model", name="name", specs="fittings")
map_keys(
    IntervalCalibration,
    without_extras="plain",
    with_extras="detailed",
    mean_extra_feature_count="usual_details",
    thresholds="marks",
    unseen_model_half_width="by_make",
)
map_keys(
    IntervalModel,
    coefficients="weights",
    intercept="intercept",
    predictor_minimums="lowest",
    predictor_maximums="highest",
    median_expected_error="usual_miss",
    young_factor="young_factor",
    old_factor="old_factor",
    scale="scale",
)
map_keys(GuideIntervalModel, dealer_scale="dealers_scale")
map_keys(
    ConfidenceThresholds,
    narrow_half_width="narrow_below",
    wide_half_width="wide_above",
    low_similarity="unfamiliar_below",
    outlier_similarity="strange_below",
)
map_keys(Residuals, without_extras="plain", with_extras="detailed")
map_keys(FoldModel, holdout_rows="unseen_rows", dealer_component="own", extra_feature_model="details")

# manifest.json
map_keys(
    Manifest,
    name="name",
    format="format",
    version="version",
    saved_at="saved",
    basis="basis",
    origin="origin",
    sources="sources",
    advert_files="advert_files",
    checksums="files",
)
map_keys(
    PriceBasis,
    currency="currency",
    unit="unit",
    price_kind="kind",
    as_of="as_of",
    vehicle_count="cars",
    region="region",
    has_multiple_dates="dated",
    imported_on="imported_on",
    is_synthetic="made_up",
    is_guide="guide",
)
map_keys(
    Provenance,
    import_options="choices",
    base_name="base_name",
    base_basis="base_basis",
    is_public="public",
    is_separate="separate",
    removed_row_ids="removed_rows",
    removed_row_digests="removed_digests",
    overrules="overrules",
    unused_extra_features="unused_details",
)
map_keys(
    ImportOptions,
    columns="columns",
    extra_feature_headers="details",
    currency="currency",
    unit="unit",
    price_kind="kind",
    date_order="date_order",
    mileage_thousands_header="thousands_in",
    split_model_column="described",
    price_scale="price_scale",
    skip_bad_rows="skip_bad_rows",
)
map_keys(
    SourceMetadata,
    number="number",
    import_number="addition",
    file_name="name",
    import_date="added",
    as_of="as_of",
    row_count="rows",
    import_options="choices",
    token="token",
)

map_keys(
    AdvertFileMetadata,
    number="number",
    after_import_number="after_addition",
    file_name="name",
    import_date="added",
    as_of="as_of",
    row_count="rows",
    sellers="sellers",
)

# advert_model.json
map_keys(AdvertModel, effects="effects", slopes="slopes", mean_log_prices="mean_log_prices", fit_decimal_year="fitted")

# Drafts, and the `appraisals.appraisal` column
map_keys(
    Draft,
    appraisal="appraisal",
    market_name="market",
    currency="currency",
    unit="unit",
    token="token",
    previous_appraisal="set_aside",
    saved_version="saved_as",
    saved_appraisal="as_saved",
    previous_version="set_aside_saved_as",
)
map_keys(
    Appraisal,
    vehicle="car",
    valuation_date="on",
    terms="terms",
    adjustments="adjustments",
    excluded_comparable_ids="struck",
    asking_price="asking",
    sale_price_override="own_figure",
    proxy_make="like_make",
    proxy_model="like_model",
    plate="plate",
    condition="condition",
    preparation_cost_override="preparation",
    vat_treatment_override="vat",
    offer_override="own_offer",
    reported_damage="reported_damage",
    is_marked_sound="is_marked_sound",
    mot_record="mot_record",
    mot_mismatch="mot_mismatch",
    assumed_fields="assumed_fields",
    target_profit_override="own_profit",
    buyer_fee="buyer_fee",
    finance_settlement="settlement",
    replacement="replacement",
)
map_keys(
    DealTerms,
    preparation_cost="costs",
    target_profit="profit",
    margin_scheme="margin_scheme",
    vat_rate="vat_rate",
    buyer_fee="buyer_fee",
)
map_keys(AmountRule, bands="bands")
map_keys(PriceBand, min_price="from", min_amount="minimum", percent="percent")
map_keys(BuyerFee, amount="amount", percent="percent")
map_keys(ReplacementVehicle, description="description", price="price")
# The attributes that are stored only if they differ from their defaults.
_SPARSE_ATTRIBUTES = {
    MarketModel: {"flat_index_period"},
    TreeFeature: {"model_means"},
    Preferences: {"advisory_deductions"},
    Appraisal: {
        "mot_record",
        "mot_mismatch",
        "assumed_fields",
        "reported_damage",
        "is_marked_sound",
        "target_profit_override",
        "buyer_fee",
        "finance_settlement",
        "replacement",
    },
    DealTerms: {"buyer_fee"},
    Draft: {"previous_version"},
}

# MOT records, in appraisals and in the cache
map_keys(
    MotRecord,
    retrieved_on="retrieved_on",
    recall="recall",
    tests="tests",
    registration="registration",
    make="make",
    model="model",
    fuel="fuel",
    colour="colour",
    engine_cc="engine_cc",
    manufacture_year="manufacture_year",
    first_used="first_used",
    registered="registered",
    manufactured="manufactured",
    first_test_due="first_test_due",
    is_synthetic="is_synthetic",
)
map_keys(
    MotTest,
    completed_at="completed_at",
    passed="passed",
    odometer_value="odometer_value",
    odometer_unit="odometer_unit",
    expiry_date="expiry_date",
    defects="defects",
    registration="registration",
    test_number="test_number",
    data_source="data_source",
)
map_keys(Defect, text="text", type="type", dangerous="dangerous")

# Preferences
map_keys(
    Preferences,
    preparation_cost="costs",
    target_profit="profit",
    margin_scheme="margin_scheme",
    vat_rate="vat_rate",
    dealership_name="dealership",
    offer_validity_days="days_valid",
    condition_adjustments="condition_amounts",
    buying_costs="buying",
    advisory_deductions="advisory_deductions",
)
map_keys(BuyingCosts, fee="fee", fee_percent="fee_percent", transport="transport", preparation_by_grade="by_grade")

# SQLite columns, which the exported workbook also uses
map_keys(
    SavedAppraisal,
    saved_on="saved_on",
    author_email="who",
    title="title",
    appraisal="appraisal",
    market_name="market",
    currency="currency",
    unit="unit",
    priced_on="priced_on",
    estimate="estimate",
    low="low",
    high="high",
    confidence="confidence",
    offer="offer",
    expires_on="expires",
    status="status",
    price_paid="paid",
    decided_on="decided_on",
    id="id",
    version="version",
)
map_keys(
    InventoryItem,
    vehicle="car",
    currency="currency",
    unit="unit",
    first_seen="first_seen",
    stock_number="stock_number",
    registration="registration",
    vin="vin",
    derivative="derivative",
    asking_price="asking",
    stock_date="stock_date",
    purchase_price="purchase_price",
    preparation="preparation",
    stock_source="stock_source",
    vat="vat",
    import_note="remark",
    is_listed="listed",
    left_on="left_on",
    appraisal_id="appraisal_id",
    sources="sources",
    damage="damage",
    damage_text="damage_text",
    repriced_on="repriced_on",
    possible_match_id="possible_match_id",
    merged_from="merged_from",
    id="id",
    version="version",
)
map_keys(Forecast, sale_id="sale_id", estimate="estimate", low="low", high="high", source_token="source_token")

# File names in a market version directory, without their suffixes
map_keys(
    TrainingArtifacts,
    parameters="learned",
    vehicles="cars",
    leaf_index="index",
    holdout_predictions="held_out",
    effects="effects",
)
map_keys(LeafIndex, blocks="blocks", rows="rows", leaf_bitmaps="present")


def to_json(value: object, indent: int | None = None) -> str:
    """Return `value` as JSON text with the stored keys."""
    return _converter.dumps(value, indent=indent)


def from_json[T](text: str | bytes, cls: type[T]) -> T:
    """Return the `cls` instance that JSON `text` holds. Raise `UnknownKeyError` for an unmapped key at any depth."""
    return from_dict(json.loads(text), cls)


def from_dict[T](data: Mapping[str, Any], cls: type[T]) -> T:
    """Return the `cls` instance that parsed JSON holds. A missing key takes the attribute's default."""
    return _converter.structure(data, cls)


def to_row(instance: object) -> dict[str, Any]:
    """Return the attribute values of `instance` by stored key, without converting them."""
    return {key: getattr(instance, attribute) for attribute, key in KEY_TABLES[type(instance)].items()}


def from_row[T](row: Mapping[str, Any], cls: type[T]) -> T:
    """Return a `cls` instance from values by stored key. This is the inverse of `to_row`."""
    _check_keys(row, cls)
    return cls(**{attribute: row[key] for attribute, key in KEY_TABLES[cls].items()})


def _find_unknown_keys(data: Mapping[str, Any], cls: type) -> set[str]:
    return set(data).difference(KEY_TABLES[cls].values())


def _check_keys(data: Mapping[str, Any], cls: type) -> None:
    if unknown_keys := _find_unknown_keys(data, cls):
        raise UnknownKeyError(f"unknown keys: {', '.join(sorted(unknown_keys))}")


def _build_overrides(cls: type) -> dict[str, Any]:
    return {
        attribute: override(rename=key, omit_if_default=attribute in _SPARSE_ATTRIBUTES.get(cls, ()))
        for attribute, key in KEY_TABLES[cls].items()
    }


def _is_stored_class(annotation: Any) -> bool:
    """Return True for any dataclass, so that one with no key table fails instead of storing its attribute names."""
    return is_dataclass(annotation)


def _is_union_of_stored_classes(annotation: Any) -> bool:
    return isinstance(annotation, UnionType) and sum(map(_is_stored_class, get_args(annotation))) > 1


def _build_unstructure_hook(cls: type) -> Callable[[Any], dict[str, Any]]:
    return make_dict_unstructure_fn(cls, _converter, **_build_overrides(cls))


def _build_structure_hook(cls: type) -> Callable[[Any, Any], Any]:
    structure: Callable[[Any, Any], Any] = make_dict_structure_fn(cls, _converter, **_build_overrides(cls))

    def structure_strictly(data: Any, _: Any) -> Any:
        _check_keys(data, cls)
        return structure(data, cls)

    return structure_strictly


def _structure_union(data: Any, union: Any) -> Any:
    """Return the member of `union` whose key table best matches `data`. No class name is stored."""
    members = [member for member in get_args(union) if member is not NoneType]
    if data is None and NoneType in get_args(union):
        return None
    return _converter.structure(data, min(members, key=lambda member: len(_find_unknown_keys(data, member))))


_converter.register_unstructure_hook_factory(_is_stored_class, _build_unstructure_hook)
_converter.register_structure_hook_factory(_is_stored_class, _build_structure_hook)
_converter.register_structure_hook_func(_is_union_of_stored_classes, _structure_union)


_unstructure_amount_rule, _structure_amount_rule = (
    _build_unstructure_hook(AmountRule),
    _build_structure_hook(AmountRule),
)


@_converter.register_unstructure_hook
def _encode_amount_rule(rule: AmountRule) -> Any:
    """Return a fixed amount as a number, and any other rule as an object."""
    return _unstructure_amount_rule(rule) if rule.fixed_amount is None else rule.fixed_amount


@_converter.register_structure_hook
def _decode_amount_rule(data: Any, _: type) -> AmountRule:
    rule = _structure_amount_rule(data, AmountRule) if isinstance(data, dict) else AmountRule.from_amount(data)
    if not rule.bands:
        raise ValueError("an amount rule needs at least one band")
    return rule


@_converter.register_unstructure_hook
def _encode_array(array: np.ndarray) -> str:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return b64encode(buffer.getvalue()).decode()


@_converter.register_structure_hook
def _decode_array(text: str, _: type) -> np.ndarray:
    return np.load(io.BytesIO(b64decode(text)))


@_converter.register_unstructure_hook
def _encode_booster(booster: CatBoost) -> str:
    with TemporaryDirectory() as directory:  # CatBoost writes only to a path
        path = Path(directory) / "trees.cbm"
        booster.save_model(str(path))
        blob = path.read_bytes()
    CatBoost().load_model(blob=blob)  # detects truncation: save_model may not report a full disk
    return b64encode(blob).decode()


@_converter.register_structure_hook
def _decode_booster(text: str, _: type) -> CatBoost:
    return CatBoost().load_model(blob=b64decode(text))


@_converter.register_unstructure_hook
def _encode_guide(guide: UkGuide) -> str:
    return guide.to_json()


@_converter.register_structure_hook
def _decode_guide(text: str, _: type) -> UkGuide:
    return UkGuide.from_json(text)
