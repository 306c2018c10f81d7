"""Test the decay of cohort effects."""

import pytest

from tests.factories import FIESTA, import_dataframe, make_dealer_sales, train_test_market
from tests.pricing.valuation_helpers import shift_years_back


def add_cohort_premium(vehicles, premium):
    """Return `vehicles` with a price premium at age three for half of the models, and at age four for the rest."""
    cohort_year = vehicles.model.isin(["Golf", "Fiesta", "Corsa", "A3"]).map({True: 2023, False: 2022})
    return vehicles.assign(price=(vehicles.price * (1 + premium * (vehicles.year == cohort_year))).round())


@pytest.fixture(scope="module")
def cohort_base_market():
    return train_test_market(
        "base", import_dataframe(shift_years_back(add_cohort_premium(make_dealer_sales(3_000, days=20), 0.1), 4))
    )


def compute_golf_premium(market, year, on):
    """Return the premium of a Golf of `year` over the geometric mean of the adjacent years."""
    golf = {"make": "Volkswagen", "model": "Golf", "mileage": 25_000}
    older, subject, newer = (market.value(golf | {"year": year + step}, on=on).estimate for step in (-1, 0, 1))
    return subject / (older * newer) ** 0.5 - 1


@pytest.mark.slow
def test_cohort_premium_decays_for_later_vehicles_of_same_age():
    vehicles = shift_years_back(make_dealer_sales(3_000, days=20), 4)
    is_cohort = (vehicles.model == "Golf") & (vehicles.year == 2019)
    markets = [
        train_test_market(
            "m", import_dataframe(vehicles.assign(price=(vehicles.price * (1 + cohort_premium * is_cohort)).round()))
        )
        for cohort_premium in (0, 0.15)
    ]

    def compute_premium(year, on):
        golf = {"make": "Volkswagen", "model": "Golf", "year": year, "mileage": 25_000}
        baseline, with_premium = (market.value(golf, on=on).estimate for market in markets)
        return with_premium / baseline - 1

    assert compute_premium(2019, "2022-12-20") == pytest.approx(0.15, abs=0.04)
    assert compute_premium(2023, "2026-12-20") < 0.075


@pytest.mark.slow
@pytest.mark.parametrize("current_premium", [0, 0.1])
def test_cohort_premium_of_base_persists_only_with_dealer_evidence(cohort_base_market, current_premium):
    """The dealer rows contain no Golf, so its premium can only be inferred from the other models."""
    sales = add_cohort_premium(make_dealer_sales(500, seed=4, days=20), current_premium)
    dealer_market_on_base = train_test_market(
        "mine", import_dataframe(sales[sales.model != "Golf"]), base=cohort_base_market
    )
    base_premium = compute_golf_premium(cohort_base_market, 2019, "2022-12-20")
    assert base_premium > 0.05
    assert compute_golf_premium(dealer_market_on_base, 2023, "2026-12-20") == pytest.approx(
        base_premium if current_premium else 0, abs=0.025
    )
    assert compute_golf_premium(dealer_market_on_base, 2027, "2030-12-20") < 0.025


@pytest.mark.slow
def test_cohort_premium_of_trim_decays():
    vehicles = shift_years_back(make_dealer_sales(1_200, days=20), 4).assign(trim=["SE", "Sport"] * 600)
    is_cohort = (vehicles.trim == "Sport") & (vehicles.year == 2019)
    market = train_test_market(
        "m", import_dataframe(vehicles.assign(price=(vehicles.price * (1 + 0.3 * is_cohort)).round()))
    )

    def compute_trim_ratio(year, on):
        se, sport = (market.value(FIESTA | {"year": year, "trim": trim}, on=on).estimate for trim in ("SE", "Sport"))
        return sport / se

    assert compute_trim_ratio(2019, "2022-12-20") > compute_trim_ratio(2020, "2022-12-20") + 0.05
    assert compute_trim_ratio(2023, "2026-12-20") == pytest.approx(compute_trim_ratio(2024, "2026-12-20"), abs=0.02)
