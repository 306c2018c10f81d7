"""The PDF of the bids for an auction list."""

from typing import Any

import pandas as pd
from reportlab.lib.colors import HexColor
from reportlab.lib.enums import TA_RIGHT
from reportlab.platypus import Table

from leafsim.dealer.batch_pricing import CONFIDENCE, ESTIMATE, MAX_BID
from leafsim.dealer.bids import (
    CONSTRAINT,
    DAMAGE,
    GRADE,
    GUIDE_PRICE,
    HEADROOM,
    IS_YEAR_ASSUMED,
    IS_YEAR_DOUBTFUL,
    LIKELY_PROFIT,
    LOT,
    REMARKS,
    VAT,
    VAT_STATUS,
    VEHICLE,
    BidList,
)
from leafsim.dealer.offer import PLUS_VAT, VAT_QUALIFYING
from leafsim.presentation import messages, palette
from leafsim.presentation.pdf_layout import (
    ALL_CELLS,
    BOLD_FONT,
    CONTENT_WIDTH,
    MUTED_COLOUR,
    REGULAR_FONT,
    build_letterhead,
    build_padding_style,
    build_paragraph,
    build_pdf,
)
from leafsim.pricing.uncertainty.confidence import LOW
from leafsim.vehicles.basis import PriceBasis
from leafsim.vehicles.formatting import format_value
from leafsim.vehicles.schema import DERIVATIVE, MILEAGE, REGISTRATION
from leafsim.vehicles.vat import VatStatus

MAX_PRINTED_LOTS = 2_000  # about 60 pages
_BID_COLUMN_WIDTH_FRACTIONS = {
    "Lot": 0.08,
    "Car": 0.28,
    "Grade": 0.07,
    "Retail price": 0.1,
    "Guide price": 0.1,
    "Headroom": 0.11,
    "Likely profit": 0.09,
    "Maximum bid": 0.17,
}
_BID_TEXT_COLUMNS = ("Lot", "Car", "Grade")
_VAT_SUFFIXES = {PLUS_VAT: " + VAT", VAT_QUALIFYING: " inc. VAT"}
_BID_FONT_SIZE = 8
_MAX_CELL_LENGTH = 60
_MAX_REMARKS_LENGTH = 400  # characters; a row must fit on a page


def build_bid_sheet(bids: BidList, in_lot_order: bool = False) -> bytes:
    """Return a PDF of the first MAX_PRINTED_LOTS lots, in ranked order unless `in_lot_order` is set."""
    return build_pdf("Bids", "", lambda: _build_bid_story(bids, in_lot_order), single_page=False)


def _build_bid_story(bids: BidList, in_lot_order: bool) -> list[Any]:
    basis = bids.inventory.market.basis
    lots = bids.lots if in_lot_order else bids.ranked_lots
    summary_lines = [bids.format_cost_assumptions(basis), *bids.inventory.summary_lines]
    if len(lots) > MAX_PRINTED_LOTS:
        summary_lines.append(f"These are the first {MAX_PRINTED_LOTS:,} of {len(lots):,} lots.")
    rows = [[_build_bid_cell(heading, heading, BOLD_FONT) for heading in _BID_COLUMN_WIDTH_FRACTIONS]]
    for row, lot in lots.head(MAX_PRINTED_LOTS).to_dict("index").items():
        rows.append(_build_lot_row(lot, basis, bids.inventory.mot_warnings.get(row, ())))
    style = [
        ("VALIGN", *ALL_CELLS, "TOP"),
        ("LINEBELOW", *ALL_CELLS, 0.3, HexColor(palette.blend_with_background(palette.GREY, 0.5))),
        *build_padding_style(2, 3),
    ]
    return [
        *build_letterhead(f"Bids for {bids.inventory.imported.tables[0].name[:_MAX_CELL_LENGTH]}"),
        build_paragraph(" ".join(summary_lines), _BID_FONT_SIZE, colour=MUTED_COLOUR, spaceAfter=8),
        Table(
            rows,
            [CONTENT_WIDTH * fraction for fraction in _BID_COLUMN_WIDTH_FRACTIONS.values()],
            style=style,
            repeatRows=1,
        ),
    ]


def _build_lot_row(lot: dict[str, Any], basis: PriceBasis, mot_warnings: tuple[str, ...]) -> list[Any]:
    def format_amount(name: str, signed: bool = False) -> str:
        return "–" if pd.isna(lot[name]) else basis.format_money(lot[name], signed)

    specs = [str(lot[name])[:_MAX_CELL_LENGTH] for name in (REGISTRATION, DERIVATIVE) if pd.notna(lot[name])]
    specs.append(format_value(MILEAGE, lot[MILEAGE], basis.unit))
    if lot[CONFIDENCE] == LOW:
        specs.append("LOW CONFIDENCE")
    bid = "No bid" if pd.isna(lot[MAX_BID]) else format_amount(MAX_BID) + _VAT_SUFFIXES.get(lot[VAT], "")
    details = [build_paragraph(" · ".join(specs), _BID_FONT_SIZE - 1, colour=MUTED_COLOUR)]
    if remarks := lot[REMARKS]:
        ellipsis = "…" if len(remarks) > _MAX_REMARKS_LENGTH else ""
        details.append(build_paragraph(remarks[:_MAX_REMARKS_LENGTH] + ellipsis, _BID_FONT_SIZE - 1))
    warnings = [f"Damage reported: “{lot[DAMAGE]}”"] if lot[DAMAGE] else []
    if lot[VAT_STATUS] is VatStatus.UNKNOWN and pd.notna(lot[MAX_BID]):
        warnings.append("VAT status unknown: ask the seller")
    if lot[IS_YEAR_DOUBTFUL]:
        warnings.append("Possible private plate: check the year")
    elif lot[IS_YEAR_ASSUMED]:
        warnings.append("Year assumed from the plate: check the V5C")
    details += [build_paragraph(warning, _BID_FONT_SIZE - 1, BOLD_FONT) for warning in (*warnings, *mot_warnings)]
    constraint = messages.OFFER_CONSTRAINT_LABELS.get(lot[CONSTRAINT], "")
    return [
        _build_bid_cell("Lot", lot[LOT], BOLD_FONT),
        [_build_bid_cell("Car", lot[VEHICLE], BOLD_FONT), *details],
        _build_bid_cell("Grade", lot[GRADE]),
        _build_bid_cell("Retail price", format_amount(ESTIMATE)),
        _build_bid_cell("Guide price", format_amount(GUIDE_PRICE)),
        _build_bid_cell("Headroom", format_amount(HEADROOM, signed=True)),
        _build_bid_cell("Likely profit", format_amount(LIKELY_PROFIT)),
        [_build_bid_cell("Maximum bid", bid, BOLD_FONT), _build_bid_cell("Maximum bid", constraint)],
    ]


def _build_bid_cell(heading: str, text: str, font: str = REGULAR_FONT) -> Any:
    alignment: dict[str, Any] = {} if heading in _BID_TEXT_COLUMNS else {"alignment": TA_RIGHT}
    return build_paragraph(text[:_MAX_CELL_LENGTH], _BID_FONT_SIZE, font, **alignment)
