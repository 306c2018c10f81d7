"""Tests of canonical makes and fuels."""

import pytest

from leafsim.vehicles import names


@pytest.mark.parametrize(
    ("text", "expected"),
    {
        "Elettrica/Benzina": "Hybrid", "Electro/Gasolina": "Hybrid", "Eléctrico/Diésel": "Hybrid", "Ibrida": "Hybrid",
        "Híbrido enchufable": "Plug-in Hybrid", "PLUGIN_HYBRID": "Plug-in Hybrid", "Elettrica": "Electric",
        "Eléctrico": "Electric", "Gasóleo": "Diesel",
    }.items(),
)  # fmt: skip
def test_canonicalize_name_translated_fuels(text, expected):
    assert names.canonicalize_name("fuel", text) == expected


@pytest.mark.parametrize(
    ("attribute", "text", "expected"),
    [
        ("make", "VW", "Volkswagen"),
        ("make", "mercedes benz", "Mercedes-Benz"),
        ("make", "Zastava", "Zastava"),
        ("fuel", "Benzyna", "Petrol"),
        ("fuel", "gazole", "Diesel"),
        ("fuel", "Petrol/Electric", "Hybrid"),
    ],
)
def test_canonicalize_name_aliases(attribute, text, expected):
    assert names.canonicalize_name(attribute, text) == expected
