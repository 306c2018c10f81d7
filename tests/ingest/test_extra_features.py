"""Test `leafsim.ingest.extra_features` through the import API."""

import pytest

from leafsim.ingest import extra_features
from tests.factories import import_dataframe, import_sales_files
from tests.ingest.sample_files import DEALER_SALES, EXPECTED_VEHICLES, SOLD_VEHICLES, VEHICLES


def test_extra_columns_exclude_personal_data_identifiers_and_leakage():
    indices = range(len(DEALER_SALES))
    sales = import_dataframe(
        DEALER_SALES.assign(
            Customer=["Customer A", "Customer B"] * 60,
            Misc=[f"buyer{n % 9}@example.com" for n in indices],
            VIN=[f"WF0{n}" for n in indices],
            Cost=DEALER_SALES.price - 900,
            Book=(DEALER_SALES.price * 0.97).round(),
            Colour=["Red", "Blue", "Grey"] * 40,
        )
    )
    assert sales.excluded_columns == {
        "Customer": extra_features.PERSONAL_DATA_REASON,
        "Misc": extra_features.PERSONAL_DATA_REASON,
        "Book": extra_features.PRICE_LEAKAGE_REASON,
    }
    assert list(sales.vehicles) == [*EXPECTED_VEHICLES, "colour"]


def test_extra_columns_exclude_unrecognized_names_and_amounts():
    group_ids = DEALER_SALES.index % 40
    extra_columns = {
        "X1": group_ids.map("SURNAME{}".format),
        "X2": 690_000_000 + group_ids,
        "X3": group_ids.map("LS{} 4AB".format),
    }
    assert import_dataframe(
        DEALER_SALES.assign(**extra_columns, Achternaam="Jansen", GP=group_ids * 37 + 300)
    ).vehicles.equals(EXPECTED_VEHICLES)


def test_extra_columns_detect_body_style_and_colour_by_value():
    assert import_sales_files(
        VEHICLES.assign(Kat=["SUV", "5dr Estate"] * 30, Vari=["Red", "Grey"] * 30)
    ).options.extra_feature_headers == [
        "Kat",
        "Vari",
    ]


@pytest.mark.parametrize(
    "header",
    ["Sales Advisor", "Driver name", "Consultant", "Supplier", "Inspected by", "Engineer", "Verkäufer", "Team", "X7"],
)
def test_extra_columns_exclude_person_names(header):
    sales = import_sales_files(
        SOLD_VEHICLES.assign(**{header: ["Ann Alpha", "Bob Bravo", "Cy Charlie"] * 20}, Colour=["Red", "Blue"] * 30)
    )
    assert "Bravo" not in sales.rows.to_csv()
    assert sales.options.extra_feature_headers == ["Colour"]
    assert header in sales.excluded_columns
    assert not extra_features.is_default_feature(header, is_numeric=False)


def test_extra_columns_selection_allows_unrecognized_but_not_post_sale():
    vehicles = SOLD_VEHICLES.assign(
        Site=["North", "South"] * 30, Views=SOLD_VEHICLES.index % 9, **{"Days to sell": SOLD_VEHICLES.index % 50}
    )
    assert import_sales_files(vehicles).options.extra_feature_headers == []
    selected = import_sales_files(vehicles, extra_feature_headers=["Site", "Views"])
    assert selected.options.extra_feature_headers == ["Site"]
    assert selected.excluded_columns["Views"] == extra_features.POST_SALE_REASON
