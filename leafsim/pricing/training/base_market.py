"""The base market for transfer learning, and the concatenation of its rows with a dealer's."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from leafsim.guide import aliases
from leafsim.pricing.artifacts import TrainingArtifacts
from leafsim.pricing.catalogue import Catalogue, VariantIndex
from leafsim.pricing.encoding import ADVERT_COUNT, DECIMAL_YEAR, IS_DEALER_ROW, PRICE_KIND, get_imputed_column_name
from leafsim.pricing.model.guide_model import GuideModel
from leafsim.pricing.model.market_model import MarketModel
from leafsim.pricing.uncertainty.intervals import GuideIntervalModel, IntervalModel
from leafsim.vehicles import numbers
from leafsim.vehicles.schema import (
    ATTRIBUTES,
    BATTERY_KWH,
    BODY,
    GUIDE_FEATURE_ALIASES,
    GUIDE_FEATURES,
    MAKE,
    MILEAGE,
    MODEL,
    PRICE,
    SALE_DATE,
    SALE_TYPE,
    TRIM,
    select_present_columns,
)
from leafsim.vehicles.text import is_blank, normalize_key
from leafsim.vehicles.titles import parse_specs

_ROW_COLUMNS = (*ATTRIBUTES, PRICE, SALE_DATE, SALE_TYPE, DECIMAL_YEAR, PRICE_KIND, ADVERT_COUNT)


@dataclass(frozen=True)
class BaseMarket:
    """The models and rows that a dealer's market takes from its base."""

    core_model: MarketModel | GuideModel
    interval_model: IntervalModel | GuideIntervalModel
    vehicles: pd.DataFrame  # with those of _ROW_COLUMNS that have values, and GUIDE_FEATURES if it is the guide
    unit: str
    guide_catalogue: Catalogue | None  # the guide also prices models and variants that have no row

    @classmethod
    def from_artifacts(cls, artifacts: TrainingArtifacts, unit: str) -> BaseMarket:
        """Return a standalone market as a base; for a market that holds rows of a base, return that base."""
        vehicles = (
            artifacts.vehicles
            if artifacts.vehicles[IS_DEALER_ROW].all()
            else artifacts.vehicles[~artifacts.vehicles[IS_DEALER_ROW]]
        )
        parameters = artifacts.parameters
        is_guide = parameters.model.root_model.is_pretrained
        rows = vehicles[select_present_columns(_ROW_COLUMNS, vehicles)].dropna(axis=1, how="all")
        return cls(
            parameters.model.root_model,
            parameters.calibration.without_extras,
            rows.join(vehicles[list(GUIDE_FEATURES)]) if is_guide else rows,
            unit,
            parameters.catalogue if is_guide else None,
        )

    def align_extra_features(self, dealer_vehicles: pd.DataFrame) -> pd.DataFrame:
        """Return `dealer_vehicles` with the guide's names and types for body and battery, if the base is the guide."""
        if not self.guide_catalogue:
            return dealer_vehicles
        for name in select_present_columns((BODY, BATTERY_KWH, *GUIDE_FEATURE_ALIASES), dealer_vehicles):
            feature = GUIDE_FEATURE_ALIASES.get(name, name)
            has_expected_type = (dealer_vehicles[name].dtype == "category") == (feature == BODY)
            if has_expected_type and feature not in dealer_vehicles:
                dealer_vehicles = dealer_vehicles.rename(columns={name: feature})
            elif not has_expected_type and name == feature:
                dealer_vehicles = dealer_vehicles.rename(columns={name: f"other_{name}"})
        if BODY not in dealer_vehicles:
            return dealer_vehicles
        bodies = dealer_vehicles[BODY].map(lambda text: parse_specs("", text).body or text, na_action="ignore")
        return dealer_vehicles.assign(**{BODY: bodies.astype("category")})

    def concat_with_dealer_rows(self, dealer_vehicles: pd.DataFrame, unit: str) -> pd.DataFrame:
        """Return `dealer_vehicles`, then base rows under negative ids, with IS_DEALER_ROW and mileage in `unit`."""
        base_vehicles = self.vehicles.set_axis(-1 - np.arange(len(self.vehicles)))
        base_vehicles[MILEAGE] = numbers.convert_distance(base_vehicles[MILEAGE], self.unit, unit)
        dealer_vehicles = self._apply_guide_names(dealer_vehicles)

        # Preserve the base's category spellings and codes, on which its fitted model depends.
        for name in base_vehicles.select_dtypes("category").columns.intersection(dealer_vehicles.columns):
            spellings = {normalize_key(text): text for text in base_vehicles[name].cat.categories}
            canonical_spellings = {
                text: spellings.setdefault(normalize_key(text), text)
                for text in dealer_vehicles[name].dropna().unique()
            }
            base_categories = set(base_vehicles[name].cat.categories)
            new_categories = [text for text in spellings.values() if text not in base_categories]
            base_vehicles[name] = base_vehicles[name].cat.add_categories(new_categories)
            dealer_vehicles[name] = (
                dealer_vehicles[name].astype(object).map(canonical_spellings).astype(base_vehicles[name].dtype)
            )

        categories = {
            name: table[name].dtype
            for table in (base_vehicles, dealer_vehicles)
            for name in table.select_dtypes("category")
        }
        combined = pd.concat(
            [dealer_vehicles.assign(**{IS_DEALER_ROW: True}), base_vehicles.assign(**{IS_DEALER_ROW: False})]
        ).astype(categories)
        variants = self.guide_catalogue.variants if self.guide_catalogue else None
        return combined.join(
            _impute_dealer_specs(combined, variants or VariantIndex.from_vehicles(combined[~combined[IS_DEALER_ROW]]))
        )

    def _apply_guide_names(self, dealer_vehicles: pd.DataFrame) -> pd.DataFrame:
        """Return a copy of `dealer_vehicles` with the guide's make and model names, if the base is the guide."""
        dealer_vehicles = dealer_vehicles.copy()
        if self.core_model.guide:
            trims = [
                None if is_blank(trim) else trim for trim in dealer_vehicles.get(TRIM, [None] * len(dealer_vehicles))
            ]
            rename = partial(aliases.resolve_guide_model_name, self.core_model.guide)
            renamed = map(rename, dealer_vehicles[MAKE], dealer_vehicles[MODEL], trims, strict=True)
            dealer_vehicles[[MAKE, MODEL]] = pd.DataFrame(list(renamed), dealer_vehicles.index).astype("category")
        return dealer_vehicles


def _impute_dealer_specs(combined: pd.DataFrame, variant_index: VariantIndex) -> pd.DataFrame:
    """Return encoded columns that fill the dealer rows' missing specs from the base's `variant_index`.

    Prediction imputes the same values, so training must too.
    """
    dealer_vehicles = combined[combined[IS_DEALER_ROW]]
    imputed_specs = []
    for row in dealer_vehicles[select_present_columns((*ATTRIBUTES, DECIMAL_YEAR), dealer_vehicles)].to_dict("records"):
        vehicle = {name: None if is_blank(value) else value for name, value in row.items()}
        imputed_specs.append(variant_index.impute_specs(vehicle, row[DECIMAL_YEAR]).specs)
    table = pd.DataFrame(imputed_specs, dealer_vehicles.index)
    for name in table:
        if combined[name].dtype == "category":
            table[name] = table[name].astype(combined[name].dtype).cat.codes.where(table[name].notna())
    return table.astype(float).rename(columns=get_imputed_column_name)
