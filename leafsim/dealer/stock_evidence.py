"""The dealer's stock as evidence in their market: as comparables, and as their price level."""

from datetime import date

import pandas as pd

from leafsim.dealer.appraisal import attach_mileage_unit
from leafsim.dealer.inventory import InventoryItem
from leafsim.dealer.offer import DealTerms
from leafsim.markets import Market
from leafsim.pricing.adverts.advert_set import DAYS_ADVERTISED, FIRST_PRICE, IS_LISTED, LAST_SEEN, PRICE_CUT_COUNT
from leafsim.pricing.adverts.fitting import fit_dealer_stock, value_rows
from leafsim.pricing.encoding import DECIMAL_YEAR
from leafsim.pricing.valuation import OWN_STOCK
from leafsim.vehicles.schema import PRICE, SELLER

_MAX_STOCK_ROWS = 1_000  # the newest, which bounds the time to refit after each edit
_FIRST_STOCK_ID = -500_000_000  # ids count down from here: below a base market's rows, and above sellers' adverts


def add_stock(market: Market, items: list[InventoryItem], terms: DealTerms) -> Market:
    """Return `market` with the advertised, undamaged `items` as evidence. They set the level if it has no sales."""
    advertised = [item for item in items if item.asking_price and item.vehicle and not item.is_damaged]
    advertised = sorted(advertised, key=lambda item: item.in_stock_since, reverse=True)[:_MAX_STOCK_ROWS]
    if not advertised:
        return market
    decimal_year = market.resolve_valuation_date(date.today()).decimal_year
    prices = [(item.asking_price or 0) * item.get_vat_factor(terms) for item in advertised]
    details = pd.DataFrame(
        {
            PRICE: prices,
            DECIMAL_YEAR: decimal_year,
            SELLER: OWN_STOCK,
            IS_LISTED: True,
            LAST_SEEN: decimal_year,
            DAYS_ADVERTISED: [item.days_in_stock for item in advertised],
            PRICE_CUT_COUNT: 0,
            FIRST_PRICE: prices,
        },
        [_FIRST_STOCK_ID - (item.id or index) for index, item in enumerate(advertised)],
    )
    rows = value_rows(market.pricer, [attach_mileage_unit(item.vehicle, item.unit) for item in advertised], details)
    return market.with_stock(fit_dealer_stock(rows, market.adverts.fitted, decimal_year, market.basis.is_guide))
