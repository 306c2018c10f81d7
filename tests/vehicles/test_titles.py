"""Unit tests of the title parser. Tests that need a market are in tests/pricing/test_model_resolution.py."""

from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafsim.vehicles.text import normalize_key
from leafsim.vehicles.titles import Specs, parse_specs, parse_title, parse_titles

MODEL_NAMES = [
    "Golf", "Fiesta", "Focus", "208", "2008", "308", "308 CC", "2 Series", "3 Series", "4 Series", "C Class", "Qashqai",
    "Ioniq", "Q8", "XC40", "XC60", "Puma", "ZS", "Sportage", "TT", "TTS", "Leon", "Corolla", "Aygo", "X5", "Discovery",
    "Discovery 3", "320",
]  # fmt: skip
KNOWN_MODELS = frozenset(map(normalize_key, MODEL_NAMES))


@pytest.mark.parametrize(
    ("make", "text", "fuel", "transmission", "engine_size"),
    [
        ("BMW", "3 Series 330d Luxury Auto 4dr", "Diesel", "Automatic", 3.0),
        ("BMW", "3 Series 320 d SE", "Diesel", None, 2.0),
        ("BMW", "3 Series 330i Sport", "Petrol", None, None),
        ("BMW", "X1 sDrive20i xLine", "Petrol", None, None),
        ("BMW", "X1 xDrive 25e xLine", "Plug-in Hybrid", "Automatic", 1.5),
        ("BMW", "X5 M Sport", None, None, None),
        ("BMW", "i3 Range Extender 33kWh", "Plug-in Hybrid", "Automatic", None),
        ("Mercedes", "A Class A250e Sport", "Plug-in Hybrid", "Automatic", 1.3),
        ("Mercedes", "E 300 de AMG Line", "Plug-in Hybrid", "Automatic", None),
        ("Mercedes", "A 180 SPORT D 7G-DCT", "Diesel", "Automatic", None),
        ("Lexus", "UX 300e", "Electric", "Automatic", None),
        ("Lexus", "NX 450h+", "Plug-in Hybrid", "Automatic", None),
        ("Lexus", "NX 300h 2.5", "Hybrid", None, 2.5),
        ("Nissan", "Qashqai 1.6 DIG-T Tekna 5dr", "Petrol", None, 1.6),
        ("Nissan", "Qashqai 1.5 dCi110 Tekna 5d", "Diesel", None, 1.5),
        ("Peugeot", "208 1.2 PureTech Active EAT8", "Petrol", "Automatic", 1.2),
        ("Toyota", "Aygo 1.0 VVT-i x-trend x-shift", "Petrol", "Automatic", 1.0),
        ("Toyota", "Auris 1.8 VVT-i Excel CVT", None, "Automatic", 1.8),
        ("Land Rover", "Defender D250 MHEV SE", "Diesel", None, 3.0),
        ("Land Rover", "Range Rover Autobiography", None, None, None),
        ("Ford", "Puma 1.0 EcoBoost Hybrid ST-Line", "Petrol", None, 1.0),
        ("Ford", "Fiesta 1.25 Zetec manual, electric windows, auto lights", None, "Manual", 1.3),
        ("Ford", "Focus 1598cc HEAVY OIL", "Diesel", None, 1.6),
        ("Hyundai", "Tucson 1.6 h T-GDi", "Hybrid", None, 1.6),
        ("Hyundai", "Tucson 1.6 h T-GDi 13.8kWh", "Plug-in Hybrid", "Automatic", 1.6),
        ("Kia", "Niro 1.6 GDi 1.56 kWh", "Hybrid", None, 1.6),
        ("Kia", "Niro 64 kWh 2", "Electric", "Automatic", None),
        ("Volvo", "XC40 1.5 T5 Recharge", "Plug-in Hybrid", "Automatic", 1.5),
        ("Volvo", "XC40 Recharge Pure Electric", "Electric", "Automatic", None),
        ("Volvo", "XC40 Recharge Plus", None, None, None),
        ("Volvo", "V60 D4", "Diesel", None, None),
        ("Volkswagen", "Transporter T6 Highline", None, None, None),
        ("Volkswagen", "Golf 2,0TDI S-Tronic", "Diesel", "Automatic", 2.0),
        ("Volkswagen", "Golf TSI TDI", None, None, None),
        ("Tesla", "Model X 100D", "Electric", "Automatic", None),
        ("Renault", "Zoe i GT Line ZE 50", "Electric", "Automatic", None),
        ("Isuzu", "D Max Utah", None, None, None),
        ("", "45e", None, None, None),
    ],
)
def test_parse_specs_reads_badges_by_make(make, text, fuel, transmission, engine_size):
    specs = parse_specs(make, text)
    assert (specs.fuel, specs.transmission, specs.engine_size) == (fuel, transmission, engine_size)


def test_parse_specs_reads_battery_body_and_doors():
    specs = parse_specs("MG", "MG5 115kW 61.1kWh Trophy Estate 5dr")
    assert (specs.battery_kwh, specs.body, specs.door_count) == (61.1, "Estate", 5)


def test_parse_specs_returns_unknown_for_plain_trim():
    assert parse_specs("Ford", "Fiesta Titanium X") == Specs()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("i30 SE Connect 5dr", True),
        ("i30 1.0 T-GDi Premium", True),
        ("i30 1.0 T-GDi Premium DCT", False),
        ("i30 1.0 T-GDi Premium Hatchb...", False),
        ("i30 Premium", False),
    ],
)
def test_full_derivative_without_automatic_marker_is_probably_manual(text, expected):
    specs = parse_specs("Hyundai", text)
    assert specs.is_probably_manual is expected
    assert specs.transmission != "Manual"


@pytest.mark.parametrize(
    ("text", "make", "model", "trim", "year"),
    [
        ("Nissan Qashqai 2017 1.5 Acenta", "Nissan", "Qashqai", "1.5 Acenta", 2017),
        ("Ford Focus 1.5 Titanium (2019)", "Ford", "Focus", "1.5 Titanium", 2019),
        ("Ford Focus (2011-2018) 1.6 Zetec", "Ford", "Focus", "1.6 Zetec", None),
        ("Used 2019 Blue Ford Focus 7 Seat", "Ford", "Focus", "7 Seat", 2019),
        ("Ford_Fiesta", "Ford", "Fiesta", "", None),
        ("2021 71 KIA SPORTAGE 1.6 2 ISG 5d", "Kia", "SPORTAGE", "1.6 2 ISG 5d", 2021),
        ("2022 MG MG ZS Exclusive", "MG", "ZS", "Exclusive", 2022),
        ("MG MOTOR UK MG4 Trophy", "MG", "MG4", "Trophy", None),
        ("2019 Peugeot 2008 Allure", "Peugeot", "2008", "Allure", 2019),
        ("Peugeot 2008 Allure 2019", "Peugeot", "2008", "Allure", 2019),
        ("2008 Peugeot 208", "Peugeot", "208", "", 2008),
        ("2008 fiesta", "", "fiesta", "", 2008),
        ("Peugeot 308 CC", "Peugeot", "308 CC", "", None),
        ("Audi TT S line", "Audi", "TT", "S line", None),
        ("Leon Cupra 300", "", "Leon", "Cupra 300", None),
        ("Mazda 3 2.0 Sport", "Mazda", "3", "2.0 Sport", None),
        ("Land Rover Discovery 3.0 HSE", "Land Rover", "Discovery", "3.0 HSE", None),
        ("Range Rover Sport HSE", "Land Rover", "Range Rover Sport", "HSE", None),
        ("Volvo XC40 Plus B4", "Volvo", "XC40", "Plus B4", None),
        ("Toyota Aygo X Play", "Toyota", "Aygo", "X Play", None),
        ("BMW 320d M Sport", "BMW", "3 Series", "320d M Sport", None),
        ("BMW 4 Series M4 2dr DCT", "BMW", "M4", "2dr DCT", None),
        ("Mercedes C 220 d Sport", "Mercedes-Benz", "C Class", "C 220 d Sport", None),
        ("Mini Convertible Cooper", "Mini", "Convertible", "Cooper", None),
        ("CORSA SXI 16V - 1229CC", "", "CORSA", "SXI 16V", None),
        ("Grand C4 Picasso 1.6 VTR", "", "Grand C4 Picasso", "1.6 VTR", None),
        ("Model 3 Long Range", "", "Model 3", "Long Range", None),
    ],
)
def test_parse_title_splits_make_model_trim_and_year(text, make, model, trim, year):
    title = parse_title(text, KNOWN_MODELS)
    assert (title.make, title.model, title.year) == (make, model, year)
    assert title.trim.removeprefix(f"{model} ") == trim


@pytest.mark.parametrize(
    ("text", "model"),
    [
        ("Audi Q8 e-tron 55", "Q8 e-tron"),
        ("Audi Q8 Sportback 55 e tron", "Q8 e-tron"),
        ("Hyundai Ioniq 6 Premium", "Ioniq 6"),
        ("Hyundai Ioniq Ioniq 6 Premium", "Ioniq 6"),
        ("Ford Puma Gen-E Select", "Puma Gen-E"),
        ("Toyota Corolla Cross Icon", "Corolla Cross"),
        ("Toyota Aygo X Edge", "Aygo X"),
        ("BMW 218i M Sport Gran Coupe", "2 Series Gran Coupe"),
    ],
)
def test_longer_model_name_is_not_reduced_to_known_prefix(text, model):
    assert parse_title(text, KNOWN_MODELS).model == model


def test_parse_title_is_independent_of_part_order():
    for parts in permutations(["2018", "Ford", "Fiesta", "1.0 EcoBoost Zetec", "auto", "42k"]):
        title = parse_title(" ".join(parts), KNOWN_MODELS)
        assert (title.make, title.model, title.year, title.mileage) == ("Ford", "Fiesta", 2018, "42k"), parts
        assert title.specs[:3] == ("Petrol", "Automatic", 1.0), parts


@pytest.mark.parametrize(
    ("text", "plate", "age_identifier", "mileage"),
    [
        ("ab19 cde golf", "AB19 CDE", "", ""),
        ("SGZ 4821 2019 golf", "SGZ 4821", "", ""),
        ("volvo xc60 awd 19 plate 30.5k", "", "19", "30.5k"),
        ("68 golf £9,995 42,000 miles", "", "68", "42,000 miles"),
        ("2018 (68) golf 80000", "", "68", "80000"),
    ],
)
def test_parse_title_extracts_plate_and_mileage(text, plate, age_identifier, mileage):
    title = parse_title(text, KNOWN_MODELS)
    assert (title.plate, title.age_identifier, title.mileage) == (plate, age_identifier, mileage)
    assert normalize_key(title.model) in KNOWN_MODELS


@pytest.mark.parametrize("text", ["automatic", "diesel estate", "1.6 TDI", "AB19 CDE", "42k", "red", ""])
def test_text_without_name_has_no_make_or_model(text):
    assert parse_title(text, KNOWN_MODELS)[:2] == ("", "")


_FRAGMENTS = ["Ford", "MG", "Land", "Rover", "2008", "68", "1.6", "e", "kWh", "(", ")", "-", "#", "£", "٣", "²", "cc"]


@given(st.text() | st.lists(st.sampled_from(_FRAGMENTS)).map(" ".join), st.sampled_from(["", "Land Rover", "Zil"]))
def test_parse_title_accepts_any_text_and_gives_electric_vehicle_no_engine(text, make):
    specs = parse_title(text, KNOWN_MODELS, make).specs
    assert specs.fuel != "Electric" or specs.engine_size is None
    assert specs.fuel is None or specs.fuel in specs.compatible_fuels


@pytest.mark.parametrize("year", ["2008", "2019", "1066"])
def test_parse_titles_equals_parse_title(year):
    texts = ["Peugeot 2008 Allure", "Allure", "Used Ford Focus (2018)", "71 Kia Sportage", "golf AB68 CDE 42k"]
    entries = [(make, f"{year} {text}") for make in ("", "Peugeot") for text in texts]
    assert parse_titles(entries, KNOWN_MODELS) == [parse_title(text, KNOWN_MODELS, make) for make, text in entries]
