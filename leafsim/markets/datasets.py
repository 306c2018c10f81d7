"""Identify, download and validate the public Kaggle datasets of UK adverts. Only a user's request starts a download."""

import os
from dataclasses import dataclass, replace

import numpy as np

from leafsim.errors import ErrorCode, LeafSimError
from leafsim.ingest import RawTable, SalesImport, UploadedFile
from leafsim.ingest.sales import UK_BASIS
from leafsim.markets.built_in import GUIDE_MARKET_NAME
from leafsim.markets.download import DownloadLimits, download_bytes
from leafsim.markets.market import Market
from leafsim.progress import ProgressCallback
from leafsim.vehicles.basis import ADVERTISED, PriceBasis
from leafsim.vehicles.schema import ATTRIBUTES, select_present_columns


@dataclass(frozen=True)
class PublicDataset:
    """Describe a Kaggle dataset and the market that is trained from it."""

    market_name: str
    basis: PriceBasis
    description: str
    kaggle_slug: str
    query_string: str
    url_environment_variable: str  # overrides `download_url`
    expected_bytes: int

    @property
    def page_url(self) -> str:
        return f"https://www.kaggle.com/datasets/{self.kaggle_slug}"

    @property
    def download_url(self) -> str:
        return f"https://www.kaggle.com/api/v1/datasets/download/{self.kaggle_slug}{self.query_string}"


ADVERTS_2022 = PublicDataset(
    market_name="uk 2022",
    basis=PriceBasis("GBP", "miles", ADVERTISED, "2022-10-15", region="UK"),
    description="About 440,000 adverts of every make, from October 2022",
    kaggle_slug="guanhaopeng/uk-used-car-market",
    query_string="?dataset_version_number=4",
    url_environment_variable="LEAFSIM_UK_URL",
    expected_bytes=40_000_000,
)
LISTINGS_2020 = PublicDataset(
    market_name="uk",
    basis=UK_BASIS,
    description="97,000 adverts of nine makes, from July 2020",
    kaggle_slug="adityadesai13/used-car-dataset-ford-and-mercedes",
    query_string="",
    url_environment_variable="LEAFSIM_UK_2020_URL",
    expected_bytes=1_200_000,
)

# The October 2022 file has no metadata. These headers, one of them misspelt, identify it.
_HEADERS_2022 = {"car_price", "car_sub_title", "car_attention_grabber", "feul_type", "engine_vol"}

_VALIDATION_SAMPLE_SIZE = 2_000
_MIN_GUIDE_MATCH_FRACTION = 0.6  # of the sample that the guide must be able to price
_MAX_BIAS = 0.15
_MAX_MEDIAN_DEVIATION = 0.2  # about twice the guide's median error on real adverts


def identify_dataset(basis: PriceBasis) -> PublicDataset | None:
    """Return the public dataset that has the region and date of `basis`, or None."""
    for dataset in (ADVERTS_2022, LISTINGS_2020):
        if (basis.region, basis.as_of) == (dataset.basis.region, dataset.basis.as_of):
            return dataset
    return None


def is_public_dataset(basis: PriceBasis) -> bool:
    """Return whether `basis` is that of a public dataset."""
    return identify_dataset(basis) is not None


def apply_dataset_basis(sheets: list[RawTable], sales: SalesImport) -> SalesImport:
    """Return `sales`, with the basis of ADVERTS_2022 if `sheets` match it. `read_sales` detects LISTINGS_2020."""
    if not all(set(sheet.raw_headers) >= _HEADERS_2022 for sheet in sheets):
        return sales
    notes = [note for note in sales.notes if note not in sales.assumptions]
    return replace(sales, basis=ADVERTS_2022.basis, notes=notes, assumptions=[])


def validate_against_guide(market: Market) -> None:
    """Raise `LeafSimError` if a market trained on ADVERTS_2022 disagrees with the UK guide.

    The upstream file may change, and a misparsed one would misprice every vehicle.
    """
    if identify_dataset(market.basis) is not ADVERTS_2022:
        return
    sample = market.vehicles.sample(min(len(market.vehicles), _VALIDATION_SAMPLE_SIZE), random_state=0)
    vehicles = sample[select_present_columns(ATTRIBUTES, sample)].to_dict("records")
    on = market.basis.as_of
    market_prices = np.array([result.estimate for result in market.estimate_all(vehicles, on)], float)
    guide_prices = np.array(
        [result.estimate for result in Market.open(GUIDE_MARKET_NAME).estimate_all(vehicles, on)], float
    )
    relative_errors = market_prices / guide_prices - 1
    relative_errors = relative_errors[np.isfinite(relative_errors)]
    if len(relative_errors) < _MIN_GUIDE_MATCH_FRACTION * len(vehicles):
        problem = f"the UK guide knows only {len(relative_errors) / len(vehicles):.0%} of its cars"
    elif abs(np.median(relative_errors)) > _MAX_BIAS or np.median(np.abs(relative_errors)) > _MAX_MEDIAN_DEVIATION:
        problem = f"its prices are typically {np.median(np.abs(relative_errors)):.0%} from the UK guide's"
    else:
        return
    raise LeafSimError(
        f"The October 2022 adverts were not kept: {problem}. The file may have changed.",
        code=ErrorCode.DATASET_IMPLAUSIBLE,
    )


# Five times the larger download, and enough time for it at half a megabit a second.
DOWNLOAD_LIMITS = DownloadLimits(max_bytes=200_000_000, read_timeout_seconds=15, total_timeout_seconds=900)
_ZIP_SIGNATURE = b"PK"


def download_dataset(dataset: PublicDataset, progress: ProgressCallback) -> UploadedFile:
    """Return the zip of `dataset`. Raise `LeafSimError` if the request fails, exceeds a limit or returns no zip."""
    url = os.environ.get(dataset.url_environment_variable, dataset.download_url)

    def report_progress(byte_count: int) -> None:
        progress(min(byte_count / dataset.expected_bytes, 1), "Downloading from Kaggle")

    content = download_bytes(url, "Kaggle", DOWNLOAD_LIMITS, report_progress)
    if not content.startswith(_ZIP_SIGNATURE):
        raise LeafSimError(
            "Kaggle sent a web page in place of the zip. It may want a sign-in.", code=ErrorCode.DOWNLOAD_NOT_A_ZIP
        )
    return UploadedFile("adverts.zip", content)
