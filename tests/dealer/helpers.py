"""Builders of stock lists and appraisals that the dealer tests share."""

import io
from dataclasses import replace
from datetime import date, timedelta

from pypdf import PdfReader

from leafsim.dealer.appraisal import Appraisal
from leafsim.dealer.appraisal_result import AppraisalResult
from leafsim.dealer.batch_pricing import price_inventory
from leafsim.dealer.saved_appraisal import SavedAppraisal
from leafsim.ingest import UploadedFile, read_tables
from leafsim.services import dealer_service
from leafsim.storage import appraisals
from tests.factories import (
    FIESTA,
)

STOCK_HEADER = "Stock no,Reg,Make,Model,Year,Mileage,Price,Date in,Cost,Prep\n"
# A valid row, an unknown model, an invalid mileage and a missing price. The `estimate` cells resemble formulas.
MIXED_STOCK_CSV = f"""Ref,Make,Model,Year,Mileage,Price,estimate,In stock since
007,Ford,Fiesta,2023,"24,000","£19,000",=1+1,{date.today() - timedelta(40)}
120,Ford,Nonesuch,2023,24000,9000,{{=1+1}},
121,Ford,Fiesta,2023,lots,9000,@home,
122,vw,golf,2023,24000,POA,-5,
"""
LOTS_CSV = """Lot,Make,Model,Year,Mileage,Grade,Guide price,VAT status,Remarks
11,Ford,Fiesta,2023,24000,5,"£6,000 - £6,500",Margin,
12,Ford,Fiesta,2023,24000,1,6000,Qualifying,Not a write-off
13,Ford,Fiesta,2023,24000,,"£9,000 + VAT",Yes,
14,Ford,Fiesta,2023,24000,2,4000,Margin,CAT S recorded
15,Ford,Nonesuch,2023,24000,2,4000,,
"""


def make_stock_row(index, price, days_in_stock=5, purchase_price="", preparation_cost="", plate=None):
    """Return a CSV row under STOCK_HEADER for a Fiesta whose identifiers derive from `index`."""
    plate = f"AB23 XX{chr(65 + index)}" if plate is None else plate
    stock_date = date.today() - timedelta(days_in_stock)
    return f"S{index},{plate},Ford,Fiesta,2023,24000,{price},{stock_date},{purchase_price},{preparation_cost}\n"


def price_upload(market, upload):
    return price_inventory(market, read_tables([upload], purpose="stock"))


def price_csv(market, text):
    return price_upload(market, UploadedFile("stock.csv", text.encode()))


def import_stock_csv(workspace, market, text):
    """Apply the stock list `text` to `workspace`, and return each change as (type, identifier, old and new price)."""
    update = dealer_service.prepare_inventory_update(workspace, price_csv(market, text))
    dealer_service.apply_inventory_update(workspace, update)
    return [
        (change.change_type, change.identifier, change.old_price, change.new_price) for change in update.diff.changes
    ]


def save_fiesta_appraisal(workspace, market, plate, saved_on=None):
    """Save an appraisal of FIESTA with `plate`, and return it."""
    saved = SavedAppraisal.from_result(AppraisalResult.from_appraisal(market, Appraisal(FIESTA, plate=plate)), "", 7)
    return appraisals.save_appraisal(workspace.database, replace(saved, saved_on=saved_on or saved.saved_on))


def extract_pdf_text(pdf):
    """Return the text of the first page of `pdf`, with whitespace collapsed."""
    return " ".join(PdfReader(io.BytesIO(pdf)).pages[0].extract_text().split())
