"""Tests of pricing an uploaded vehicle list."""

import pandas as pd
import pytest

from leafsim.dealer.appraisal_result import VERDICTS, WELL_ABOVE
from leafsim.dealer.batch_pricing import price_inventory
from leafsim.ingest import UploadedFile, read_tables
from leafsim.vehicles.damage import DamageVerdict
from tests.dealer.helpers import (
    LOTS_CSV,
    MIXED_STOCK_CSV,
    price_csv,
    price_upload,
)
from tests.factories import (
    FIESTA,
    import_dataframe,
    make_csv_upload,
    make_dealer_sales,
    train_test_market,
)


def test_price_inventory_invalid_rows_get_notes(dealer_market):
    output = price_csv(dealer_market, MIXED_STOCK_CSV).output_columns
    assert output.estimate[0] == dealer_market.value(FIESTA).estimate
    assert output.estimate.isna().tolist() == [False, True, True, False]
    assert output.verdict.tolist() == [WELL_ABOVE, "", "", ""]
    assert output.days_in_stock[0] == 40
    assert "Nonesuch" in output.note[1]
    assert "lots" in output.note[2]
    assert "asking price" in output.note[3]


def test_price_inventory_implausible_asking_price(dealer_market):
    priced = price_csv(dealer_market, MIXED_STOCK_CSV.replace("£19,000", "999999"))
    assert pd.isna(priced.asking_prices[0])
    assert "misprint" in priced.output_columns.note[0]


def test_price_inventory_uses_market_column_mapping():
    sales = make_dealer_sales(80).rename(columns={"mileage": "Clock", "price": "Wonga"})
    market = train_test_market("m", import_dataframe(sales, columns={"mileage": "Clock", "price": "Wonga"}))
    output = price_upload(market, make_csv_upload(sales.head(5))).output_columns
    assert output.estimate.count() == 5
    assert set(output.verdict) <= set(VERDICTS)
    assert "days_in_stock" not in output


def test_price_inventory_other_unit_and_currency(dealer_market):
    output = price_csv(dealer_market, "Vehicle,Year,KM,Price\nFord Fiesta Zetec 5dr,2023,38624,€9000\n").output_columns
    assert output.estimate[0] == dealer_market.value(FIESTA).estimate
    assert output.verdict[0] == ""
    assert "not in GBP" in output.note[0]


def test_price_inventory_low_mileage_is_not_scaled(dealer_market):
    text = "make,model,year,mileage\nFord,Fiesta,2026,12\nFord,Fiesta,2023,800\nFord,Fiesta,2023,90\n"
    assert [result.car["mileage"] for result in price_csv(dealer_market, text).results] == [12, 800, 90]


@pytest.mark.slow
def test_price_inventory_rows_are_independent(simulated_market):
    header = "Make,Model,Year,Mileage\n"
    names = ["VW,Golf 2.0 TDI GTD DSG", "BMW,320d M Sport", "Mercedes,C220d AMG Line", "BMW,4 Series M4", "Ford,Focus"]
    rows = [f"{name},2018,20000\n" for name in names]
    results = price_csv(simulated_market, header + "".join(rows + rows[-1:] * 9)).results[:5]
    assert results == [price_csv(simulated_market, header + row).results[0] for row in rows]
    assert [result.car["model"] for result in results] == ["Golf", "3 Series", "C Class", "M4", "Focus"]
    assert [results[0].car[name] for name in ("fuel", "transmission", "engine_size")] == ["Diesel", "Automatic", 2.0]


@pytest.mark.parametrize(
    ("header", "undamaged_cell", "damaged_cell"),
    [
        ("Write-off", "No", "Yes"),
        ("WrittenOff", "N", "y"),
        ("Write off?", "", "S"),
        ("Salvage", "FALSE", "TRUE"),
        ("Cat N", "N", "Y"),
        ("Insurance Category", "None", "N"),
        ("Non-runner", "0", "1"),
        ("Runner", "Yes", "No"),
        ("Notes", "Write-off: No", "Write-off: yes"),
        ("Notes", "Total loss? None", "Write-off: no. Non-runner."),
    ],
)
def test_price_inventory_damage_column(dealer_market, header, undamaged_cell, damaged_cell):
    rows = [f"Ford,Fiesta,2023,24000,{cell}\n" for cell in (undamaged_cell, damaged_cell)]
    priced = price_csv(dealer_market, f"Make,Model,Year,Mileage,{header}\n" + "".join(rows))
    assert priced.output_columns.estimate.notna().tolist() == [True, False]


@pytest.mark.parametrize(("header", "cell"), [("Write-off check", "Yes"), ("Category", "C"), ("Write-off", "N")])
def test_price_inventory_damage_like_column_is_ignored(dealer_market, header, cell):
    priced = price_csv(dealer_market, f"Make,Model,Year,Mileage,{header}\n" + 2 * f"Ford,Fiesta,2023,24000,{cell}\n")
    assert priced.output_columns.estimate.notna().tolist() == [True, True]


def test_price_inventory_damaged_vehicle_is_refused(dealer_market):
    output = price_csv(dealer_market, LOTS_CSV.replace("Guide price", "Asking price")).output_columns
    assert output.estimate.notna().tolist() == [True, True, True, False, False]
    assert DamageVerdict.DAMAGED in output.note[3]


def test_mark_sound_overrules_damage(dealer_market):
    output = price_csv(dealer_market, LOTS_CSV).mark_sound({3}).output_columns
    assert output.estimate[3] == dealer_market.value(FIESTA).estimate
    assert DamageVerdict.OVERRULED in output.note[3]


def test_price_inventory_omits_total_row_of_plate_only_list(guide_market):
    content = b"Reg,Mileage,Price,Notes\nZZ68 ZZA,50250,8995,Average paint\nZZ68 ZZE,45100,9250,\nTotal,95350,18245,\n"
    tables = read_tables([UploadedFile("list.csv", content)], purpose="stock")
    imported = price_inventory(guide_market, tables, can_look_up=True).imported
    assert imported.display_identifiers.tolist() == ["ZZ68 ZZA", "ZZ68 ZZE"]
