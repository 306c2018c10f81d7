"""Test `leafsim.ingest.mapping.infer` through the import API."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leafsim.errors import ErrorCode
from tests.assertions import raises_code
from tests.factories import (
    expect_ambiguity_error,
    get_key_values,
    import_dataframe,
    import_sales_files,
    import_with_answer,
)
from tests.ingest.sample_files import DEALER_SALES, SOLD_VEHICLES, VEHICLES

AMBIGUOUS_TABLES = {
    "model": VEHICLES.rename(columns={"model": "Nimi"}),
    "year": VEHICLES.drop(columns="year").assign(Nimi=VEHICLES.year.map("14/03/{}".format)),
    "mileage": VEHICLES.drop(columns="mileage").assign(
        Nimi=VEHICLES.mileage.sort_values(key=lambda m: m % 7).to_numpy()
    ),
}


def test_infer_mapping_unknown_price_header_requires_override():
    vehicles = DEALER_SALES.rename(columns={"price": "Wonga"})
    with raises_code(ErrorCode.COLUMN_REQUIRED, match=r"price.*Wonga"):
        import_dataframe(vehicles)
    assert import_dataframe(vehicles, columns={"price": "wonga"}).vehicles.price.tolist() == DEALER_SALES.price.tolist()


@pytest.mark.parametrize(
    ("field_name", "header"),
    [
        ("make", "maker_key"), ("make", "Valmistaja"), ("model", "model_key"), ("model", "Model Desc"),
        ("model", "Typ"), ("year", "Reg Yr"), ("year", "ano_modelo"), ("year", "fecha"), ("year", "Vuosi"),
        ("mileage", "Recorded Mileage"), ("mileage", "total_km"), ("mileage", "KM Rodado"), ("mileage", "Clock"),
        ("price", "Web Price"), ("price", "Advert Price"), ("price", "Veh Sale Value"), ("price", "Cash Price inc VAT"),
    ],
)  # fmt: skip
def test_infer_mapping_key_field_with_unusual_header(field_name, header):
    assert get_key_values(import_sales_files(VEHICLES.rename(columns={field_name: header})).vehicles) == get_key_values(
        VEHICLES
    )


@settings(max_examples=8)
@given(st.permutations(range(8)))
def test_infer_mapping_is_invariant_to_column_order(order):
    table = SOLD_VEHICLES.set_axis(["Marque", "Model", "Built", "Odo", "Sold For", "Inv Date", "Stk", "VRM"], axis=1)
    assert get_key_values(import_sales_files(table.iloc[:, list(order)]).vehicles) == get_key_values(SOLD_VEHICLES)


@pytest.mark.parametrize("field_name", AMBIGUOUS_TABLES)
def test_infer_mapping_ambiguous_key_field_raises_with_candidates(field_name):
    error = expect_ambiguity_error(AMBIGUOUS_TABLES[field_name])
    assert error.code is ErrorCode.COLUMN_REQUIRED
    assert field_name in str(error)
    assert "“Nimi”" in str(error)
    assert import_with_answer(AMBIGUOUS_TABLES[field_name], error, "Nimi").options.columns[field_name] == "Nimi"
    assert field_name not in import_with_answer(AMBIGUOUS_TABLES[field_name], error, "None").vehicles


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"price": "[WITHHELD]"}, "“price”.*WITHHELD"),
        ({"price": ""}, "“price”.*empty"),
        ({"mileage": "low"}, "“mileage”.*“low”"),
    ],
)
def test_column_error_names_header_and_invalid_value(cells, message):
    with raises_code(ErrorCode.COLUMN_REQUIRED, match=message):
        import_sales_files(VEHICLES.assign(**cells))
