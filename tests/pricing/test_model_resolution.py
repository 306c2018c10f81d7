"""Identification of a vehicle from its title or derivative, through typed text, files and Python."""

import numpy as np
import pandas as pd
import pytest

from leafsim.dealer.batch_pricing import price_inventory
from leafsim.ingest import read_tables
from leafsim.pricing.valuation import RefusalReason
from tests.factories import FIESTA, import_dataframe, make_csv_upload, make_dealer_sales, train_test_market


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2019 golf 1.5 tsi match dsg 42k", ("Volkswagen", "Golf", 2019, 42_000, 1.5, "Petrol", "Automatic")),
        ("AB68 CDE Ford Focus 2.0 TDCi, 61,250 miles £9,995", ("Ford", "Focus", 2018, 61_250, 2.0, "Diesel", None)),
        ("bmw 320d m sport 2017 80000", ("BMW", "3 Series", 2017, 80_000, 2.0, "Diesel", None)),
        ("Peugeot 2008 Allure 2020 16093 km", ("Peugeot", "2008", 2020, 10_000, None, None, None)),
        ("2008 fiesta 90k", ("Ford", "Fiesta", 2008, 90_000, None, None, None)),
        ("volvo xc60 awd 19 plate 30.5k", ("Volvo", "XC60", 2019, 30_500, None, None, None)),
        ("68 fiesta st-3 40k", ("Ford", "Fiesta ST", 2018, 40_000, None, None, None)),
        ("08 corsa 1.2 sxi 110k", ("Vauxhall", "Corsa", 2008, 110_000, 1.2, None, None)),
        ("2015 mini cooper s 62k", ("Mini", "Hatch Cooper S", 2015, 62_000, None, "Petrol", None)),
        ("2018 focus st-line 40k", ("Ford", "Focus", 2018, 40_000, None, None, None)),
        ("pug 2008 allure 2020 30k", ("Peugeot", "2008", 2020, 30_000, None, None, None)),
        ("2020 evoque 30k", ("Land Rover", "Range Rover Evoque", 2020, 30_000, None, None, None)),
        ("2018 VW Golf 2.0 TSI GTI 50k", ("Volkswagen", "Golf GTI", 2018, 50_000, 2.0, "Petrol", None)),
    ],
)
def test_free_text_gives_complete_vehicle(guide_market, text, expected):
    vehicle = guide_market.normalize_vehicle(guide_market.parse_vehicle_text(text).vehicle)
    assert (
        tuple(vehicle[name] for name in ("make", "model", "year", "mileage", "engine_size", "fuel", "transmission"))
        == expected
    )


def test_model_name_is_identical_for_python_columns_and_titles():
    vehicles = make_dealer_sales(90).astype({"make": str, "model": str}).assign(trim="SE")
    vehicles.loc[:7, ["make", "model"]] = ["Land Rover", "Evoque"]
    vehicles.loc[8:11, ["make", "model"]] = ["Land Rover", "Range Rover Evoque"]
    vehicles.loc[12:15, ["make", "model"]] = ["Land Rover", "Range Rover"]
    vehicles.loc[16:19, ["make", "model", "trim"]] = ["BMW", "4 Series", "420d M Sport"]
    vehicles.loc[20:22, ["make", "model", "trim"]] = ["BMW", "4 Series", "M4 2dr DCT"]
    market = train_test_market("m", import_dataframe(vehicles))
    counts = market.vehicles.model.value_counts()
    assert counts[["Evoque", "Range Rover", "4 Series", "M4"]].tolist() == [12, 4, 4, 3]

    queries = vehicles.iloc[[8, 12, 16, 20]].drop(columns="sale_date")
    by_python = [market.value(vehicle).car["model"] for vehicle in queries.to_dict("records")]
    titles = pd.DataFrame(
        {"vehicle": queries.make + " " + queries.model + " " + queries.trim, "year": 2023, "miles": 9_000}
    )
    for table in (queries, titles):
        by_file = [
            result.car["model"] for result in price_inventory(market, read_tables([make_csv_upload(table)])).results
        ]
        assert by_file == by_python == ["Evoque", "Range Rover", "4 Series", "M4"]


def test_performance_model_is_not_priced_as_family(dealer_market, guide_market):
    assert dealer_market.value(FIESTA | {"make": "BMW", "model": "3 Series", "trim": "M3 Competition"}).estimate is None
    assert dealer_market.value(FIESTA | {"make": "Audi", "model": "A3", "trim": "S line"}).estimate
    civic = {"make": "Honda", "model": "Civic", "year": 2019, "mileage": 30_000}
    assert guide_market.value(civic | {"trim": "2.0 VTEC Turbo Type R"}).car["model"] != "Civic"


# (make, model, trim, fuel, transmission, engine size, row count)
VARIANTS = [
    ("Volkswagen", "Golf", "Match", "Petrol", "Automatic", 1.5, 20),
    ("Volkswagen", "Golf", "Life", "Petrol", "Manual", 1.0, 8),
    ("Volkswagen", "Golf", "Style", "Diesel", "Manual", 2.0, 6),
    ("Volkswagen", "e-Golf", "Match", "Electric", "Automatic", 0.0, 8),
    ("Hyundai", "Ioniq", "Premium", "Hybrid", "Automatic", 1.6, 8),
    ("Kia", "Niro", "Air", "Electric", "Automatic", 0.0, 8),
    ("Audi", "Q8", "Vorsprung", "Diesel", "Automatic", 3.0, 8),
    ("Volvo", "XC40", "Momentum", "Petrol", "Automatic", 2.0, 16),
    ("Volvo", "XC40", "Core", "Plug-in Hybrid", "Automatic", 1.5, 4),
    ("BMW", "2 Series", "Sport", "Petrol", "Manual", 1.5, 8),
    ("BMW", "4 Series", "420d Sport Gran Coupe", "Diesel", "Automatic", 2.0, 8),
    ("Mercedes-Benz", "A Class", "Sport", "Petrol", "Automatic", 1.3, 8),
    ("MG", "MG3", "Excite", "Petrol", "Manual", 1.5, 8),
    ("Saab", "9-3", "Vector", "Diesel", "Manual", 1.9, 8),
]
YEAR_AND_MILEAGE = {"year": 2022, "mileage": 30_000}


@pytest.fixture(scope="module")
def small_market():
    columns = ["make", "model", "trim", "fuel", "transmission", "engine_size"]
    vehicles = pd.DataFrame([row[:-1] for row in VARIANTS for _ in range(row[-1])], columns=columns)
    rng = np.random.default_rng(0)
    vehicles["year"] = 2021 + vehicles.index % 4
    vehicles["mileage"] = rng.integers(10_000, 60_000, len(vehicles))
    vehicles["price"] = (20_000 * 0.9 ** (2024 - vehicles.year) - vehicles.mileage / 20).round()
    return train_test_market("small", import_dataframe(vehicles))


def value_by_every_route(market, title):
    """Return the results for `title` as typed text, as a row of a file, and as the model of a Python call."""
    typed = market.value(market.parse_vehicle_text(f"2022 {title} 30k").vehicle)
    table = pd.DataFrame({"vehicle": [f"{title} 2022"], "mileage": 30_000})
    [listed] = price_inventory(market, read_tables([make_csv_upload(table)])).results
    return typed, listed, market.value({"model": title} | YEAR_AND_MILEAGE)


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Volkswagen Golf 35.8kWh Auto 5dr", ("e-Golf", "Electric", "Automatic", 0.0)),
        ("Kia e-Niro 64kWh", ("Niro", "Electric", "Automatic", 0.0)),
        ("Volvo XC40 Recharge Plus Auto", ("XC40", "Plug-in Hybrid", "Automatic", 1.5)),
        ("VW Golf Edition 5dr", ("Golf", "Petrol", "Manual", 1.0)),
        ("VW Golf Edition 5dr DSG", ("Golf", "Petrol", "Automatic", 1.5)),
        ("VW Golf TDI Edition 5dr", ("Golf", "Diesel", "Manual", 2.0)),
        ("Audi Q8 3.0 TDI Sport 5dr", ("Q8", "Diesel", "Automatic", 3.0)),
        ("BMW 420d Sport Gran Coupe", ("4 Series", "Diesel", "Automatic", 2.0)),
    ],
)
def test_title_selects_compatible_variant(small_market, title, expected):
    results = value_by_every_route(small_market, title)
    for result in results:
        assert tuple(result.car[name] for name in ("model", "fuel", "transmission", "engine_size")) == expected
    assert len({result.estimate for result in results} - {None}) == 1


def test_manual_transmission_from_derivative_is_an_assumption(small_market):
    valuation = small_market.value({"make": "VW", "model": "Golf", "trim": "Edition 5dr"} | YEAR_AND_MILEAGE)
    assert (valuation.entered["transmission"], valuation.car["transmission"]) == (None, "Manual")


@pytest.mark.parametrize(
    ("title", "name"),
    [
        ("Audi Q8 e-tron 55 S line 114kWh", "Q8 e-tron"),
        ("Hyundai Ioniq 6 77.4kWh Premium", "Ioniq 6"),
        ("BMW 2 Series 218i M Sport Gran Coupe 4dr", "2 Series Gran Coupe"),
        ("MG MOTOR UK MG4 Trophy 64kWh", "MG4"),
        ("Volvo XC40 Recharge Pure Electric 69kWh", "electric XC40"),
    ],
)
def test_missing_model_is_refused_by_name_without_suggestions(small_market, title, name):
    for refusal in value_by_every_route(small_market, title):
        assert refusal.reason_code is RefusalReason.UNKNOWN_CATEGORY
        assert name in refusal.note and not refusal.suggestions


@pytest.mark.parametrize(("make", "model", "expected"), [("Saab", "09-Mar", "9-3"), ("Hyundai", "Ionic", "Ioniq")])
def test_misspelled_model_gets_suggestion(small_market, make, model, expected):
    assert small_market.value({"make": make, "model": model} | YEAR_AND_MILEAGE).suggestions == [expected]


def test_badge_family_depends_on_make(small_market):
    models = [small_market.parse_vehicle_text(text).vehicle["model"] for text in ("Mercedes A200", "Alpine A290")]
    assert models == ["A Class", "A290"]


def test_dvla_fuel_name_is_recognized(small_market):
    assert small_market.normalize_vehicle({"model": "Golf", "fuel": "HEAVY OIL"})["fuel"] == "Diesel"


@pytest.mark.parametrize(
    ("text", "year", "expected_changes"),
    [
        ("automatic", 2021, {"transmission": "Automatic"}),
        ("AB68 CDE", 2021, {}),
        ("SGZ 4821", None, {"plate_age": "ni"}),
        ("AB68 CDE", None, {"year": 2018, "plate_age": "current-68"}),
        ("2019 42k", 2021, {"year": 2019, "mileage": "42k"}),
    ],
)
def test_text_without_name_changes_only_what_it_states(small_market, text, year, expected_changes):
    current = {"make": "Volkswagen", "model": "Golf", "trim": "Life", "year": year, "mileage": 30_000}
    parsed = small_market.parse_vehicle_text(text)
    assert not parsed.has_name
    assert parsed.apply_to(current) == current | expected_changes
