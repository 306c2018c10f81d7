"""Upload, parsing and pricing of a vehicle list: dealer stock or auction lots."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from leafsim.cache import IdentityKey
from leafsim.dealer.batch_pricing import PricedInventory, price_inventory
from leafsim.errors import AmbiguousInputError, LeafSimError
from leafsim.ingest import ImportOptions, UploadedFile
from leafsim.ingest.inventory import infer_inventory_columns
from leafsim.ingest.mapping.synonyms import ASKING_PRICE, IDENTIFIER, STATUS, VAT
from leafsim.markets import Market
from leafsim.markets.index_update import get_latest_index_month
from leafsim.presentation import exports
from leafsim.services import mot_service
from leafsim.ui import session, uploads, widgets
from leafsim.vehicles.basis import DISTANCE_UNITS
from leafsim.vehicles.schema import PREPARATION_COST, PURCHASE_PRICE, STOCK_DATE, TRIM

_EXAMPLE_FILE_STEM = "an example list of made-up cars"
_MAPPABLE_FIELDS = (TRIM, ASKING_PRICE, STOCK_DATE, IDENTIFIER, STATUS, PURCHASE_PRICE, PREPARATION_COST, VAT)


class _ExampleUpload(UploadedFile):
    """A generated file, as opposed to one that the user uploaded."""


def render_example_button(upload_key: str, generate_vehicles: Callable[[], pd.DataFrame]) -> None:
    """Render a button that stores the result of `generate_vehicles` as the upload under `upload_key`."""
    st.button(
        "Try an example list", on_click=store_example_upload, args=[upload_key, generate_vehicles], type="primary"
    )


def store_example_upload(upload_key: str, generate_vehicles: Callable[[], pd.DataFrame]) -> None:
    """Store the result of `generate_vehicles` as the upload under `upload_key`."""
    upload = _ExampleUpload(f"{_EXAMPLE_FILE_STEM}.csv", exports.to_csv(generate_vehicles()))
    uploads.store_uploads(upload_key, [upload], clear_uploader=True)


def is_example_upload(files: list[UploadedFile]) -> bool:
    """Return whether `files` came from `store_example_upload`."""
    return isinstance(files[0], _ExampleUpload)


def discard_upload(upload_key: str) -> None:
    """Remove the files and derived state under `upload_key`, and empty the uploader."""
    uploads.store_uploads(upload_key, [], clear_uploader=True)


def price_uploaded_list(market: Market, files: list[UploadedFile], upload_key: str) -> PricedInventory | None:
    """Render the column mapping, and return the priced list, or None while a blocking prompt is unanswered.

    Raises LeafSimError if the files cannot be parsed.
    """
    raw_tables = uploads.load_uploaded_tables(files, upload_key, "stock")
    can_look_up = mot_service.is_lookup_configured(session.get_workspace())
    cache_key = (
        can_look_up,
        IdentityKey(raw_tables),
        market.version,
        get_latest_index_month(),
        market.resolve_valuation_date(),
    )
    inferred_columns = uploads.get_or_compute(
        f"{upload_key}.columns",
        cache_key,
        lambda: infer_inventory_columns(raw_tables[0], ImportOptions(), market.provenance.import_options),
    )
    name = _EXAMPLE_FILE_STEM if is_example_upload(files) else files[0].name
    with st.expander(f"Showing {widgets.escape_markdown(name)}: check its columns"):
        uploads.render_table_preview(raw_tables)
        column_overrides = uploads.render_column_mapping(
            raw_tables,
            inferred_columns,
            list(dict.fromkeys([*market.catalogue.attributes, *_MAPPABLE_FIELDS])),
            upload_key,
        )
        placeholder = "As the file or market says"
        unit = st.selectbox(
            "Distances are in",
            DISTANCE_UNITS,
            None,
            placeholder=placeholder,
            width=260,
            **uploads.build_widget_options(upload_key, "unit"),
        )
        st.button("Remove this list", on_click=discard_upload, args=[upload_key])

    def price_with_options(options: ImportOptions) -> tuple[ImportOptions, PricedInventory]:
        with st.spinner("Pricing…"):
            try:
                return options, price_inventory(
                    market,
                    raw_tables,
                    options,
                    vat_rate=session.get_workspace().get_deal_terms(market).vat_rate,
                    can_look_up=can_look_up,
                )
            except AmbiguousInputError:
                raise
            except LeafSimError as error:
                raise LeafSimError(f"{error} Open “check its columns” above to choose.") from error

    result = uploads.read_with_prompts(
        price_with_options, ImportOptions(column_overrides, unit=unit), upload_key, "priced", cache_key
    )
    if result is None:
        return None
    options, inventory = result
    # Each remaining ambiguity affects one column only, so the list is returned while it is unanswered.
    while inventory.imported.ambiguity:
        step = f"answered {inventory.imported.ambiguity.option_field}"
        updated_options = uploads.render_ambiguity_prompt(inventory.imported.ambiguity, options, upload_key, step)
        if updated_options is None or updated_options == options:
            break
        options, inventory = uploads.get_or_compute(
            f"{upload_key}.{step}", (cache_key, updated_options), partial(price_with_options, updated_options)
        )
    return inventory


def render_download_buttons(inventory: PricedInventory, file_stem: str) -> None:
    """Render buttons that download the uploaded file with price columns appended, as XLSX or CSV."""
    button_options: dict[str, Any] = {"icon": ":material/download:", "size": "small"}
    if st.button("Download as Excel", **button_options):
        widgets.start_download(f"{file_stem}.xlsx", exports.build_priced_workbook(inventory), widgets.XLSX_MIME_TYPE)
    if st.button("Download as CSV", **button_options):
        widgets.start_download(f"{file_stem}.csv", exports.build_priced_csv(inventory), "text/csv")
