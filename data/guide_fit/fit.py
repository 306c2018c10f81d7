"""Fit the guide's tables and advert groups to one set of sources."""

from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from data.guide_fit.adverts import read_sources, select_training_rows
from data.guide_fit.export import DECIMALS, Coefficients, build_models_table, build_price_tables
from data.guide_fit.groups import build_advert_groups
from data.guide_fit.index import build_index_tables, read_official_index
from data.guide_fit.prices import fit_price_coefficients, prepare_training_rows
from data.guide_fit.registrations import build_unpriced_table, read_registrations
from data.guide_fit.trims import build_options_table, label_trims
from data.guide_fit.variants import ExpectedMileageModel, build_variants_table, compute_variant_shares
from leafsim.guide import UkGuide
from leafsim.guide.price_index import parse_decimal_year
from leafsim.guide.tables import Tables, build_parameter_table
from leafsim.markets.built_in import get_guide_basis
from leafsim.pricing import Pricer
from leafsim.pricing.training.guide_artifacts import build_guide_artifacts


@dataclass(frozen=True)
class GuideInputs:
    """The cleaned adverts, the official price index and the registration table."""

    sources: pd.DataFrame
    official_index: pd.DataFrame
    registrations: pd.DataFrame

    @classmethod
    def from_directory(cls, directory: Path) -> Self:
        """Read a directory that holds uk/, uk-recent/, uk-adverts/ and reference/."""
        sources = read_sources(directory)
        return cls(sources, read_official_index(directory), read_registrations(directory, sources))


@dataclass(frozen=True)
class FittedGuideTables:
    """The result of one fit. The interval weights and validation metrics come from cross-validation."""

    guide_tables: Tables
    index_tables: Tables
    advert_groups: pd.DataFrame
    source_levels: dict[str, float]  # log price, relative to the guide

    def build_pricer(self, interval_weights: dict[str, float]) -> Pricer:
        """Return the built-in market's pricer on these tables, with intervals that use `interval_weights`."""
        guide = UkGuide(self.guide_tables | self.index_tables | {"range": build_parameter_table(interval_weights)})
        artifacts = build_guide_artifacts(guide, self.advert_groups, date.today())
        basis = replace(get_guide_basis(), as_of=guide.latest_advert_date, vehicle_count=len(artifacts.vehicles))
        return Pricer(artifacts, basis, None)


def fit_guide_tables(inputs: GuideInputs) -> FittedGuideTables:
    """Fit every table that does not need cross-validation."""
    rows, official = select_training_rows(inputs.sources), inputs.official_index
    models = build_models_table(rows, inputs.registrations)
    mileage, shares = ExpectedMileageModel(rows), compute_variant_shares(rows)
    sample = prepare_training_rows(rows, mileage, shares)
    official_log_index = np.interp(sample["when"], official["when"], np.log(official["index"] / 100))
    coefficients, trim_tables = fit_price_coefficients(sample, official_log_index, models)

    base_rows = rows[~(rows["is_alias"] & rows["has_inferred_badge"])]  # an i30 is not assumed to be an i30 N
    variants = build_variants_table(base_rows, compute_variant_shares(base_rows))

    rows["trim_label"] = label_trims(rows)
    latest_date = rows["advert_date"].max()
    about = {"level": round(coefficients["level"].iat[0, 0], DECIMALS), "evidence_date": latest_date}
    tables = {
        "about": build_parameter_table(about),
        **build_price_tables(sample, models, coefficients, mileage, variants),
        **trim_tables,
        "unpriced_models": build_unpriced_table(inputs.registrations, models),
        "options": build_options_table(rows, models),
    }
    index_tables = build_index_tables(official, coefficients, parse_decimal_year(latest_date))
    return FittedGuideTables(tables, index_tables, build_advert_groups(rows), _compute_source_levels(coefficients))


def _compute_source_levels(coefficients: Coefficients) -> dict[str, float]:
    levels = coefficients["source"]["value"]
    premium = coefficients["approved"]["value"].sum()
    return (levels + premium * levels.index.str.contains("approved")).round(DECIMALS).to_dict()
