"""Matching of model names and derivatives to the guide's models."""

import pytest

from leafsim.guide.aliases import resolve_guide_model_name


@pytest.mark.parametrize(
    ("make", "model", "expected"),
    [
        ("MERCEDES", "C CLASS DIESEL SALOON", "C-Class"),
        ("Mercedes-Benz", "C220d", "C-Class"),
        ("Mercedes-Benz", "C250 AMG Sport", "C-Class"),
        ("Mercedes-Benz", "A Class A 180 d AMG Line", "A-Class"),
        ("Mercedes-Benz", "GLC-Class", "GLC"),
        ("bmw", "320d M Sport", "3 Series"),
        ("BMW", "218i Sport Gran Coupe", "2 Series Gran Coupe"),
        ("BMW", "X3 M Sport", "X3"),
        ("Range Rover", "Sport", "Range Rover Sport"),
        (None, "Evoque", "Range Rover Evoque"),
        ("Land Rover", "Discovery 3.0 SDV6", "Discovery"),
        ("MINI", "Cooper", "Hatch"),
        ("MINI", "5-DOOR HATCH", "Hatch"),
        ("MINI", "Cooper D Countryman", "Countryman"),
        ("Mazda", "2", "Mazda2"),
        ("MG", "MG ZS", "ZS"),
        ("MG", "ZS EV", "ZS EV"),
        ("VW", "ID3", "ID.3"),
        ("VW", "Golf R-Line", "Golf"),
        ("VW", "Golf 2.0 TSI GTI 5dr", "Golf GTI"),
        ("DS", "3", "DS 3"),
        ("Citroen", "DS3", "DS3"),
        ("Vauxhall", "MOKKA X", "Mokka X"),
        ("Vauxhall", "Corsa Electric", "Corsa-e"),
        ("Audi", "TT S line", "TT"),
        ("Toyota", "Aygo X-Play", "Aygo"),
        ("Lexus", "NX 300h F Sport", "NX"),
        ("Dacia", "DUSTER (2019 - 2024)", "Duster"),
        (None, "Ford Transit Custom 280 L1", "Transit Custom"),
    ],
)
def test_find_model_name_trade_spellings(guide, make, model, expected):
    assert guide.find_model_name(make, model)[1] == expected


@pytest.mark.parametrize(
    ("make", "model", "base_model"),
    [
        ("Toyota", "Corolla Cross", "Corolla"),
        ("Toyota", "GR Yaris", "Yaris"),
        ("Hyundai", "Ioniq 6", "Ioniq"),
        ("Honda", "Civic 2.0 Type R", "Civic"),
        ("Mercedes", "A45 S", "A-Class"),
        ("BMW", "M340i", "3 Series"),
        ("Ford", "Focus RS", "Focus"),
        ("Audi", "Q8 e-tron", "Q8"),
        ("Porsche", "911 3.8 Turbo S", "911"),
    ],
)
def test_find_model_name_distinguishes_base_model(guide, make, model, base_model):
    assert guide.find_model_name(make, base_model)
    assert guide.find_model_name(make, model) != guide.find_model_name(make, base_model)


@pytest.mark.parametrize(
    ("make", "model"), [("Honda", "Golf"), ("Zork", "Fiesta"), ("Ford", ""), (None, "3"), ("", "(")]
)
def test_find_model_name_unknown(guide, make, model):
    assert guide.find_model_name(make, model) is None


def test_find_model_name_round_trip(guide):
    names = list(zip(guide.models["make"], guide.models["model"], strict=True))
    assert [guide.find_model_name(make.upper(), model.lower()) for make, model in names] == names


@pytest.mark.parametrize(
    ("make", "model", "trim", "expected"),
    [
        ("MG", "MG4 EV", None, "MG4"),
        ("MG", "4", "125kW SE EV 51kWh 5dr Auto", "MG4"),
        ("MG", "MG4", "320kW XPOWER EV 64kWh 5dr Auto", "MG4 XPower"),
        ("BYD", "ATTO 3", None, "Atto 3"),
        ("OMODA", "E5", None, "E5"),
        ("Volvo", "EX30", "200kW Single Motor Plus 51kWh 5dr Auto", "EX30"),
        ("BMW", "iX1", "230kW xDrive30 M Sport 65kWh 5dr Auto", "iX1"),
        ("Hyundai", "IONIQ 6", None, "Ioniq 6"),
        ("BMW", "M135i", None, "1 Series M Performance"),
        ("BMW", "3 Series", "M340i xDrive MHT 4dr Step Auto", "3 Series M Performance"),
        ("BMW", "2 Series", "218i M Sport Gran Coupe", "2 Series Gran Coupe"),
        ("BMW", "2 Series Gran Coupe", "M235i xDrive 4dr", "2 Series Gran Coupe M Performance"),
        ("BMW", "X3", "X3 M Competition", "X3 M"),
        ("BMW", "X3", "X3 xDrive20d M Sport", "X3"),
        ("Mercedes", "A45", None, "A-Class AMG 45"),
        ("Mercedes", "A Class", "AMG Hatchback A45 4Matic Premium 5dr", "A-Class AMG 45"),
        ("Mercedes", "C43", None, "C-Class AMG 43"),
        ("Mercedes", "C-Class", "3.0 C43 V6 4Matic Premium", "C-Class AMG 43"),
        ("Mercedes", "AMG C 63 S", None, "C-Class AMG 63"),
        ("Mercedes", "GLC", "GLC 43 4Matic Premium Plus 5dr", "GLC AMG 43"),
        ("Mercedes", "C-Class", "2.0 C220d AMG Line Premium", "C-Class"),
        ("Skoda", "Octavia", "2.0 TSI vRS 5dr", "Octavia vRS"),
        ("Hyundai", "i30", "2.0T GDi N Performance 5dr", "i30 N"),
        ("Tesla", "Model 3", "Performance AWD 4dr Auto", "Model 3 Performance"),
        ("Toyota", "Aygo X", "Aygo X Pure", "Aygo X"),
        ("Land Rover", "Discovery", "Sport", "Discovery"),
    ],
)
def test_resolve_guide_model_name_priced_models(guide, make, model, trim, expected):
    name = resolve_guide_model_name(guide, make, model, trim)
    assert name[1] == expected
    assert guide.find_model_name(*name) == name


@pytest.mark.parametrize(
    ("make", "model", "expected"),
    [
        ("BYD", "Seal U DM-i", "Seal U"),
        ("jaecoo", "7", "7"),
        ("Vauxhall", "Corsa VXR", "Corsa VXR"),
        ("Mercedes", "A35", "A-Class AMG 35"),
        ("Mercedes", "E53", "E-Class AMG 53"),
    ],
)
def test_find_unpriced_model_offers_priced_alternatives(guide, make, model, expected):
    unpriced = guide.find_unpriced_model(make, model)
    assert guide.find_model_name(make, model) is None
    assert unpriced.model == expected
    assert len(unpriced.similar_models) == 3
    assert [guide.find_model_name(*name) for name in unpriced.similar_models] == unpriced.similar_models


@pytest.mark.parametrize(("make", "model"), [("Ford", "Fiesta"), ("Ford", "Zork")])
def test_find_unpriced_model_priced_or_unknown(guide, make, model):
    assert guide.find_unpriced_model(make, model) is None
