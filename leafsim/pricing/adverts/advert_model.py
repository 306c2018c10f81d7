"""A ridge model of what sellers' adverts say about a market's prices, once each seller's price level is removed.

The target is an advert's log price less the market's prediction. Electric and other vehicles are fitted separately, and
no shared effect is broader than a make, so adverts for one kind of vehicle cannot move the price of another.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from leafsim.vehicles.schema import ENGINE_SIZE, FUEL, MAKE, MODEL, TRANSMISSION, TRIM
from leafsim.vehicles.text import is_blank, normalize_key
from leafsim.vehicles.titles.specs import ELECTRIC

DEALER = ""  # the seller of the dealer's own sales. It has no overall level, because the market is already at it.

_HALF_LIFE_YEARS = 0.5  # of an advert's weight
_EXPIRY_YEARS = (0.5, 2.5)  # after the fit, the effects fall linearly to 0 over this interval
# The slope on the market's log price corrects a model's depreciation. Above -1, price stays monotonic in age and miles.
_MAX_SLOPE = 0.5
_MAX_LOG_PRICE_DEVIATION = 0.7  # from the model's mean; the slope is not extrapolated further
# Each penalty is (0.07 / prior standard deviation)**2, where 0.07 is the noise of one log price.
_SELLER_PENALTY = 0.3
_SLOPE_PENALTY = 0.35


class _EffectKeys(NamedTuple):
    """The keys of one vehicle's coefficients. Stored markets hold them, so their text is part of the format."""

    make: str
    model: str
    variant: str
    trim: str
    seller_make: str
    seller_model: str


_PENALTIES = (8.0, 2.5, 8.0, 6.0, 3.0, 8.0)  # in the order of _EffectKeys


class ObservedPrices(NamedTuple):
    """The training rows of an `AdvertModel`, with one value per row in each field."""

    vehicles: Sequence[Mapping[str, Any]]
    sellers: Sequence[str]
    log_prices: np.ndarray
    market_log_prices: np.ndarray
    decimal_years: np.ndarray


@dataclass(frozen=True)
class AdvertModel:
    """Offsets to a market's log price by make, model, variant and trim, and a slope for each model."""

    effects: dict[str, float]  # by _EffectKeys, with DEALER as the only seller
    slopes: dict[str, float]  # by model key, as is `mean_log_prices`
    mean_log_prices: dict[str, float]
    fit_decimal_year: float

    @classmethod
    def fit(cls, observed: ObservedPrices, decimal_year: float) -> tuple[Self, np.ndarray]:
        """Return the model as of `decimal_year`, and each row's seller level in log price, relative to the dealer."""
        from leafsim.pricing.model.ridge import DesignBlock, fit_huber_ridge  # deferred: scipy is slow to import

        keys = pd.DataFrame(
            map(_build_keys, observed.vehicles, observed.sellers, strict=True), columns=_EffectKeys._fields
        )
        sellers = np.array(observed.sellers, object)
        mean_log_prices = pd.Series(observed.market_log_prices).groupby(keys["model"]).mean()
        deviations = _clip_deviation(observed.market_log_prices - keys["model"].map(mean_log_prices).to_numpy())
        weights = 0.5 ** (np.maximum(decimal_year - observed.decimal_years, 0) / _HALF_LIFE_YEARS)
        residuals = observed.log_prices - observed.market_log_prices
        is_electric_row = np.array([is_electric(vehicle) for vehicle in observed.vehicles])

        effects: dict[str, float] = {}
        slopes: dict[str, float] = {}
        seller_levels = np.zeros(len(keys))
        for mask in filter(np.any, (is_electric_row, ~is_electric_row)):
            columns = [*(keys[name][mask] for name in keys), keys["model"][mask], sellers[mask]]
            covariates = [*[np.ones(mask.sum())] * len(_PENALTIES), deviations[mask], 1.0 * (sellers[mask] != DEALER)]
            groups = [pd.factorize(column) for column in columns]
            blocks = [
                DesignBlock(indices, len(labels), covariate, penalty)
                for (indices, labels), covariate, penalty in zip(
                    groups, covariates, (*_PENALTIES, _SLOPE_PENALTY, _SELLER_PENALTY), strict=True
                )
            ]
            solution = fit_huber_ridge(blocks, residuals[mask], weights[mask])
            *intercepts, model_slopes, levels = solution
            for (_, labels), coefficients in zip(groups, intercepts, strict=False):
                effects.update(zip(labels, coefficients.tolist(), strict=True))
            slopes.update(zip(groups[-2][1], np.clip(model_slopes, -_MAX_SLOPE, _MAX_SLOPE).tolist(), strict=True))
            seller_levels[mask] = levels[groups[-1][0]]

        for name, shared_name in (("seller_make", "make"), ("seller_model", "model")):
            dealer_keys = keys[shared_name] + _format_seller_suffix(DEALER)
            seller_levels += (keys[name].map(effects) - dealer_keys.map(effects).fillna(0)).to_numpy()
            for key in keys.loc[sellers != DEALER, name].unique():
                del effects[key]
        return cls(effects, slopes, mean_log_prices.to_dict(), decimal_year), seller_levels

    def predict(
        self, vehicles: Sequence[Mapping[str, Any]], market_log_prices: np.ndarray, decimal_year: float
    ) -> np.ndarray:
        """Return the offset to each of `market_log_prices` at `decimal_year`; 0 for a make with no advert."""
        offsets, slopes, means = np.zeros((3, len(vehicles)))
        for index, vehicle in enumerate(vehicles):
            keys = _build_keys(vehicle, DEALER)
            offsets[index] = sum(self.effects.get(key, 0.0) for key in keys)
            slopes[index], means[index] = self.slopes.get(keys.model, 0.0), self.mean_log_prices.get(keys.model, 0.0)
        offsets += slopes * _clip_deviation(market_log_prices - means)
        return offsets * np.interp(decimal_year - self.fit_decimal_year, _EXPIRY_YEARS, (1, 0))


def is_electric(vehicle: Mapping[str, Any]) -> bool:
    """Return whether `vehicle` is battery electric."""
    return vehicle.get(FUEL) == ELECTRIC


def _build_keys(vehicle: Mapping[str, Any], seller: str) -> _EffectKeys:
    make = f"{'electric' if is_electric(vehicle) else 'engine'}|{vehicle.get(MAKE)}"
    model = f"{make}|{vehicle.get(MODEL)}"
    variant = f"{model}|variant|{vehicle.get(FUEL)}|{vehicle.get(TRANSMISSION)}|{vehicle.get(ENGINE_SIZE)}"
    trim = f"{model}|trim|{'' if is_blank(vehicle.get(TRIM)) else normalize_key(vehicle[TRIM])}"
    suffix = _format_seller_suffix(seller)
    return _EffectKeys(make, model, variant, trim, make + suffix, model + suffix)


def _format_seller_suffix(seller: str) -> str:
    return f"|seller|{seller}"


def _clip_deviation(deviations: np.ndarray) -> np.ndarray:
    return np.clip(deviations, -_MAX_LOG_PRICE_DEVIATION, _MAX_LOG_PRICE_DEVIATION)
