"""The two adverts that the LeafSim article prices. The 2020 listings market is trained without them."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from leafsim.ingest.sales import UK_BASIS
from leafsim.markets.market_data import Provenance
from leafsim.vehicles.basis import PriceBasis
from leafsim.vehicles.schema import ATTRIBUTES, PRICE, Vehicle

ARTICLE_ADVERTS: dict[str, Vehicle] = {
    title: dict(zip((*ATTRIBUTES, PRICE), values, strict=True))
    for title, values in {
        "BMW M4, in 2020": ("BMW", "M4", 2016, 32_866, "Semi-Auto", "Petrol", 3.0, 30_485),
        "Rare electric car, in 2020": ("Vauxhall", "Ampera", 2015, 34_461, "Automatic", "Electric", 1.4, 12_999),
    }.items()
}
_IDENTIFYING_COLUMNS = ("make", "model", "year", "mileage", PRICE)


def is_article_market(basis: PriceBasis, provenance: Provenance) -> bool:
    """Return whether `basis` and `provenance` are those of the public 2020 listings."""
    return provenance.is_public and (basis.region, basis.as_of) == (UK_BASIS.region, UK_BASIS.as_of)


def mask_article_rows(vehicles: pd.DataFrame) -> pd.Series:
    """Return a mask of the rows of `vehicles` that are one of ARTICLE_ADVERTS, including any duplicates."""
    mask = pd.Series(False, vehicles.index)
    if set(_IDENTIFYING_COLUMNS) <= set(vehicles):
        for advert in ARTICLE_ADVERTS.values():
            mask |= pd.concat([vehicles[name] == advert[name] for name in _IDENTIFYING_COLUMNS], axis=1).all(axis=1)
    return mask


def find_article_price(vehicle: Mapping[str, Any]) -> int | None:
    """Return the advertised price of `vehicle` if it has all the attributes of one of ARTICLE_ADVERTS, or else None."""
    for advert in ARTICLE_ADVERTS.values():
        if all(vehicle.get(name) == advert[name] for name in ATTRIBUTES):
            return int(advert[PRICE])
    return None
