"""Factories of synthetic vehicles, uploads and markets, for the tests and the benchmarks."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from leafsim.errors import AmbiguousInputError
from leafsim.guide import UkGuide
from leafsim.ingest import ImportOptions, UploadedFile, read_sales, read_tables
from leafsim.ingest.inventory import read_inventory
from leafsim.markets import imports, operations
from leafsim.vehicles.basis import PriceBasis
from tests.simulation import simulate_vehicles

FIESTA = {"make": "Ford", "model": "Fiesta", "year": 2023, "mileage": 24_000}


def make_dealer_sales(count, seed=1, price_growth=0.0, days=365):
    """Return sales of eight common models up to the end of 2026, with prices rising by `price_growth` over `days`."""
    rng = np.random.default_rng(seed)
    vehicles = simulate_vehicles(count * 5, seed)
    vehicles = vehicles[vehicles.model.isin(["Fiesta", "Focus", "Golf", "Corsa", "A3", "3 Series", "Yaris", "C Class"])]
    vehicles = vehicles.sample(count, random_state=seed).reset_index(drop=True).astype({"year": int, "mileage": int})
    days_ago = rng.integers(0, days, count)
    sale_dates = pd.Timestamp("2026-12-31") - pd.to_timedelta(days_ago, "D")
    # Each vehicle keeps its age at sale, and depreciates by 10% a year within the sale year.
    price = vehicles.price * (1 + price_growth) ** (1 - days_ago / days) * 0.9 ** (sale_dates.day_of_year / 365 - 0.5)
    return vehicles.assign(
        year=vehicles.year - 2020 + sale_dates.year, price=price.round().astype(int), sale_date=sale_dates
    )


def make_csv_upload(table, name="sales.csv", **options):
    return UploadedFile(name, table.to_csv(index=False, **options).encode())


def make_zip_upload(name, files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in files.items():
            archive.writestr(member, content)
    return UploadedFile(name, buffer.getvalue())


def import_uploads(*uploads, **options):
    uploads = [UploadedFile("sales.csv", upload.encode()) if isinstance(upload, str) else upload for upload in uploads]
    return read_sales(read_tables(uploads), ImportOptions(**options))


def import_dataframe(table, **options):
    return import_uploads(make_csv_upload(table), **options)


def train_test_market(name, sales, base=None, as_of=None):
    return operations.apply_import(name, imports.merge_sales(sales, base=base, as_of=as_of))


def prepare_append(market, table, name="more.csv", as_of=None, **options):
    """Return the pending import that appends `table` to `market`."""
    tables = read_tables([make_csv_upload(table, name)])
    return imports.prepare_import(tables, ImportOptions(**options), target=market, as_of=as_of)


def append_and_retrain(market, table, **options):
    return operations.apply_import(market.name, prepare_append(market, table, **options))


def add_vehicle_ids(vehicles, first_number=1000):
    numbers = range(first_number, first_number + len(vehicles))
    return vehicles.assign(
        stock_no=[f"U{n}" for n in numbers],
        reg=[f"AB{n % 70 + 10} {chr(65 + n % 26)}{chr(65 + n // 26 % 26)}X" for n in numbers],
        status="Sold",
    )


NEW_VEHICLE_PRICES = {
    ("Ford", "Fiesta"): 19_000,
    ("Ford", "Focus"): 25_000,
    ("Audi", "A4"): 38_000,
    ("Toyota", "Yaris"): 21_000,
    ("Kia", "Sportage"): 29_000,
    ("BMW", "X5"): 64_000,
}
KEY_COLUMNS = ["make", "model", "year", "mileage", "price"]


def make_basic_vehicles(count=60, seed=0):
    """Return vehicles whose prices fall with age, under the canonical column names."""
    rng = np.random.default_rng(seed)
    names = [list(NEW_VEHICLE_PRICES)[number % len(NEW_VEHICLE_PRICES)] for number in range(count)]
    age = rng.integers(1, 12, count)
    mileage = (age * rng.uniform(6_000, 12_000, count)).astype(int)
    price = np.array([NEW_VEHICLE_PRICES[name] for name in names]) * 0.87**age * rng.uniform(0.95, 1.05, count)
    vehicles = pd.DataFrame(names, columns=["make", "model"])
    return vehicles.assign(year=2026 - age, mileage=mileage, price=price.round(-1).astype(int))


def make_sold_vehicles(count=60, seed=0):
    """Return `make_basic_vehicles` with sale dates, stock numbers and registrations."""
    vehicles = make_basic_vehicles(count, seed)
    days = pd.Timestamp("2026-01-13") + pd.to_timedelta(vehicles.index * 97 % 340, "D")
    plates = [
        f"AB{year % 100} C{chr(65 + index // 26)}{chr(65 + index % 26)}" for index, year in enumerate(vehicles.year)
    ]
    return vehicles.assign(sale_date=days, **{"Stock No": vehicles.index.map("U{:04}".format), "Reg": plates})


def make_vehicles_upload(table, name="cars.csv", **options):
    return UploadedFile(name, table.to_csv(index=False, **options).encode())


def make_xlsx_upload(hidden=(), **tables):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer, engine="openpyxl") as writer:
        for worksheet_name, table in tables.items():
            table.to_excel(writer, sheet_name=worksheet_name, index=False)
            writer.sheets[worksheet_name].sheet_state = "hidden" if worksheet_name in hidden else "visible"
    return UploadedFile("book.xlsx", buffer.getvalue())


def load_raw_tables(*files, **options):
    return read_tables(
        [make_vehicles_upload(file) if isinstance(file, pd.DataFrame) else file for file in files], **options
    )


def import_sales_files(*files, **options):
    return read_sales(load_raw_tables(*files), ImportOptions(**options))


def import_inventory_file(file, training_sales=None, currency="GBP", unit="miles", **options):
    """Return `file` read as an inventory, for a market of `training_sales` or of the basic vehicles."""
    models = (
        training_sales.vehicles.model.cat.categories if training_sales else [model for _, model in NEW_VEHICLE_PRICES]
    )
    previous_options = training_sales.options if training_sales else ImportOptions()
    tables = load_raw_tables(file, purpose="stock")
    return read_inventory(
        tables,
        ImportOptions(**options),
        previous_options,
        PriceBasis(currency, unit),
        KEY_COLUMNS[:4],
        {},
        list(models),
    )


def expect_ambiguity_error(file, **options):
    with pytest.raises(AmbiguousInputError) as error_info:
        import_sales_files(file, **options)
    return error_info.value


def import_with_answer(file, question, label_start):
    """Return `file` imported with the answer to `question` whose label starts with `label_start`."""
    [answer] = [answer for label, answer in question.answers.items() if label.startswith(label_start)]
    return read_sales(load_raw_tables(file), replace(ImportOptions(), **{question.option_field: answer}))


def get_key_values(vehicles, columns=KEY_COLUMNS):
    return vehicles[columns].to_numpy().tolist()


TRIM_LOG_EFFECTS = {"S": -0.06, "SE": -0.02, "SE Nav": 0.0, "Sport": 0.04, "Design Plus": 0.03, "GT Line": 0.08}
ADVERT_FLAG_COLUMNS = (
    "ulez full_service part_service part_warranty full_dealership first_year_road_tax finance_available discounted"
)
DUPLICATE_ADVERT_FRACTION, NEW_VEHICLE_FRACTION = 0.85, 0.066
NON_GUIDE_MODEL_COUNT = 520  # beyond the guide's, as in the real file


def make_2022_adverts_upload(count, price_factor=1.0):
    """Return about `count` adverts in the October 2022 dataset's shape, duplicates included. It has 442,000."""
    rng, guide = np.random.default_rng(0), UkGuide.load()
    vehicles = pd.concat(
        [guide.generate_synthetic_vehicles(2022, seed) for seed in range(count // 20_000 + 1)], ignore_index=True
    )
    vehicles = vehicles.sample(count, random_state=0, ignore_index=True)
    guide_inputs = {name: vehicles[name].to_numpy() for name in vehicles} | {"when": np.full(count, 2022.79)}
    trim = pd.Series(rng.choice(list(TRIM_LOG_EFFECTS), count))
    log_price = (
        sum(guide.compute_effects(guide_inputs).values()) + trim.map(TRIM_LOG_EFFECTS) + rng.normal(0, 0.08, count)
    )
    is_rare = rng.random(count) < 0.02
    vehicles.loc[is_rare, "model"] = [
        f"Special{n}" for n in rng.integers(0, NON_GUIDE_MODEL_COUNT // 60, is_rare.sum())
    ]
    litres = vehicles.engine_size.where(vehicles.engine_size > 0)
    derivative = (litres.astype("str").fillna("") + " " + trim + " Euro 6 (s/s) 5dr").str.strip()
    is_new = rng.random(count) < NEW_VEHICLE_FRACTION
    table = pd.DataFrame(
        {
            "make": vehicles.make,
            "model": vehicles.model,
            "variant": trim,
            "car_price": (np.exp(log_price) * price_factor).round(-1),
            "car_badges": "finance available, good price",
            "car_title": vehicles.make + " " + vehicles.model,
            "car_sub_title": derivative,
            "car_attention_grabber": "FULL HISTORY, TWO KEYS, JUST SERVICED, CALL TODAY",
            "car_specs": vehicles.year.astype(int).astype("str")
            + " (reg), Hatchback, miles, Manual, Petrol, 2 owners, ULEZ",
            "car_seller": [f"Seller {n} Motors" for n in rng.integers(0, 9_000, count)],
            "car_seller_rating": rng.choice([4.1, 4.5, 4.8], count),
            "car_seller_location": [f"town {n}" for n in rng.integers(0, 900, count)],
            "year": vehicles.year.astype(int).astype(object).mask(is_new & (rng.random(count) < 0.5), "Hatchback"),
            "reg": (vehicles.year.astype(int) % 100).astype("str") + " reg",
            "body_type": rng.choice(["hatchback", "suv", "estate"], count),
            "miles": vehicles.mileage.astype(float).mask(is_new),
            "engine_vol": litres,
            "engine_size": (litres.fillna(2) * 80).round(),
            "engine_size_unit": rng.choice(["ps", "bhp"], count),
            "transmission": vehicles.transmission.str.lower(),
            "feul_type": vehicles.fuel.str.lower(),
            "num_owner": rng.integers(1, 5, count).astype(float),
            "brand_new": is_new.astype(int),
            **{flag: rng.integers(0, 2, count) for flag in ADVERT_FLAG_COLUMNS.split()},
        }
    )
    table = pd.concat(
        [table, table.sample(frac=DUPLICATE_ADVERT_FRACTION, random_state=1).assign(variant="other")], ignore_index=True
    )
    return make_zip_upload("archive.zip", {"all_car_adverts.csv": table.to_csv()})
