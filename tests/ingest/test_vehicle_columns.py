"""Test `leafsim.ingest.vehicle_columns` through the import API."""

import pandas as pd
import pytest

from tests.factories import KEY_COLUMNS, get_key_values, import_inventory_file, import_sales_files
from tests.ingest.sample_files import SOLD_VEHICLES, TITLES, VEHICLES


@pytest.mark.parametrize(
    ("header", "template"),
    [("Date of Reg", "25/03/{}"), ("1st Reg", "13MAR{}"), ("reg", "{} (18 reg)"), ("Registration", "03/{}")],
)
def test_parse_vehicles_year_from_registration_date(header, template):
    sales = import_sales_files(VEHICLES.drop(columns="year").assign(**{header: VEHICLES.year.map(template.format)}))
    assert get_key_values(sales.vehicles) == get_key_values(VEHICLES)
    assert "registration" not in sales.rows


def test_parse_vehicles_year_from_number_plate():
    sales = import_sales_files(SOLD_VEHICLES.drop(columns="year"))
    assert sales.vehicles.year.tolist() == SOLD_VEHICLES.year.tolist()
    assert sales.rows.registration.tolist() == SOLD_VEHICLES.Reg.tolist()
    assert any("number plate" in note for note in sales.notes)


@pytest.mark.parametrize("template", ["{year} {make} {model} SE", "{make} {model} ({year})"])
def test_parse_vehicles_year_from_title(template):
    titles = [template.format(**vehicle) for vehicle in VEHICLES.to_dict("records")]
    assert get_key_values(
        import_sales_files(VEHICLES[["mileage", "price"]].assign(Title=titles)).vehicles
    ) == get_key_values(VEHICLES)


def test_parse_vehicles_peugeot_2008_is_not_a_year():
    vehicles = VEHICLES.assign(make="Peugeot", model=["2008 Allure", "208 GT"] * 30).drop(columns="year")
    sales = import_sales_files(vehicles)
    assert "year" not in sales.vehicles
    assert set(sales.vehicles.model) == {"2008", "208"}


def test_parse_vehicles_model_from_derivative_text():
    derivatives = VEHICLES.model + " 1.6 Edition " + VEHICLES.index.astype(str) + " 5dr"
    sales = import_sales_files(VEHICLES.assign(model=derivatives))
    assert get_key_values(sales.vehicles) == get_key_values(VEHICLES)
    assert sales.rows.derivative.tolist() == derivatives.tolist()


def test_parse_vehicles_unlisted_makes():
    titles = TITLES.replace({"BMW X5": "Zastava Koral", "Kia Sportage": "Great Wall Steed"})
    titles[0] = "Fiesta Zetec"
    sales = import_sales_files(VEHICLES.drop(columns=["make", "model"]).assign(Title=titles))
    expected = [["Ford", "Fiesta"], ["Great Wall", "Steed"], ["Zastava", "Koral"]]
    assert len(sales.vehicles) == 60
    assert get_key_values(sales.vehicles.iloc[[0, 4, 5]], KEY_COLUMNS[:2]) == expected
    [vehicle] = import_inventory_file(
        pd.DataFrame({"Title": ["Zastava Koral GL"], "Year": 2019, "Miles": 9_000}), sales
    ).vehicles
    assert (vehicle["make"], vehicle["model"]) == ("Zastava", "Koral")


def test_parse_vehicles_make_split_across_columns():
    vehicles = VEHICLES.assign(Title=VEHICLES.year.astype(str) + " " + TITLES)
    vehicles.loc[0, ["make", "model", "Title"]] = ["Land", "Rover", "2019 Land Rover Freelander SE"]
    vehicles.loc[1, ["make", "model", "Title"]] = ["Land", "Rover", "2019 Land Rover Range Rover"]
    vehicles.loc[2, ["make", "model"]] = ["Great", "Wall Steed"]
    expected = [["Land Rover", "Freelander"], ["Land Rover", "Range Rover"], ["Great Wall", "Steed"]]
    sales = import_sales_files(vehicles)
    assert get_key_values(sales.vehicles[:3], KEY_COLUMNS[:2]) == expected
    assert [
        [vehicle["make"], vehicle["model"]] for vehicle in import_inventory_file(vehicles[:3], sales).vehicles
    ] == expected


def test_parse_vehicles_title_split_matches_for_sales_and_inventory():
    titles = ["BMW 116i", "BMW 116 I Sport", "BMW 320 D Sport", "Mazda 3 2.0 SE", "Mazda CX5", "Mazda CX 5 Sport"]
    vehicles = VEHICLES.drop(columns=["make", "model"]).assign(Title=titles * 10)
    sales = import_sales_files(vehicles)
    inventory_vehicles = pd.DataFrame(import_inventory_file(vehicles, sales).vehicles)
    assert (
        inventory_vehicles.model.str.replace(" ", "").str.lower().tolist()
        == ["116i", "116i", "320", "3", "cx5", "cx5"] * 10
    )
    assert sales.vehicles.groupby("model").ngroups == 4
    assert sales.vehicles.model[0] == sales.vehicles.model[1]
