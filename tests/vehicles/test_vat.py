"""Tests of the VAT-status parser."""

import pytest

from leafsim.vehicles.vat import VatStatus, parse_vat_mention, parse_vat_status

STATUSES = {
    VatStatus.UNSTATED: ["", " - ", "N/A"],
    VatStatus.MARGIN: [
        "Margin", "VAT margin scheme", "M", "No VAT", "NOVAT", "Non-qualifying", "Not VAT qualifying", "VAT free",
        "Not subject to VAT", "No VAT to be added", "VAT not applicable", "Commercial no VAT", "No", "Exempt",
    ],
    VatStatus.QUALIFYING: ["Qualifying", "VAT Q", "Non-margin", "Not margin scheme", "VAT reclaimable"],
    VatStatus.INCLUSIVE: ["Inc. VAT", "VAT included", "Commercial inc VAT", "Qualifying (incl. 20% VAT)", "Gross"],
    VatStatus.EXCLUSIVE: [
        "+VAT", "Plus V.A.T.", "ex-VAT", "VAT not included", "Not including VAT", "Subject to VAT", "VAT extra",
        "VAT will be added", "Qualifying, plus 20% VAT", "Commercial", "Net", "VAT on hammer", "Exclusive of VAT",
    ],
    VatStatus.UNKNOWN: ["Ask at desk", "TBC", "Margin + VAT", "Margin?", "May be subject to VAT", "20%", "Yes", "VAT"],
}  # fmt: skip


@pytest.mark.parametrize(("expected", "text"), [(status, text) for status, texts in STATUSES.items() for text in texts])
def test_parse_vat_status_wording(expected, text):
    assert parse_vat_status(text, "VAT status") is expected


@pytest.mark.parametrize(
    ("header", "text", "expected"),
    [
        ("Plus VAT", "Y", VatStatus.EXCLUSIVE),
        ("Plus VAT", "N", VatStatus.MARGIN),
        ("VAT qualifying?", "TRUE", VatStatus.QUALIFYING),
        ("VAT included", "No", VatStatus.UNKNOWN),
        ("Margin scheme", "Yes", VatStatus.MARGIN),
    ],
)
def test_parse_vat_status_answer_under_header(header, text, expected):
    assert parse_vat_status(text, header) is expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("£9,995+VAT", VatStatus.EXCLUSIVE),
        ("9995 (excl. VAT)", VatStatus.EXCLUSIVE),
        ("£11,994 inc VAT", VatStatus.INCLUSIVE),
        ("Van ++ NO VAT ++ with ply lining", VatStatus.MARGIN),
        ("Two keys, VAT to be added", VatStatus.EXCLUSIVE),
        ("Buyer's fee £200 + VAT", VatStatus.UNSTATED),
        ("Private plate included", VatStatus.UNSTATED),
    ],
)
def test_parse_vat_mention_free_text(text, expected):
    assert parse_vat_mention(text) is expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("VAT @ 20% to be added", VatStatus.EXCLUSIVE),
        ("VAT at 20% applies", VatStatus.EXCLUSIVE),
        ("VAT in addition", VatStatus.EXCLUSIVE),
        ("pre-VAT", VatStatus.EXCLUSIVE),
        ("VAT not in price", VatStatus.EXCLUSIVE),
        ("VAT does not apply", VatStatus.MARGIN),
        ("0% VAT", VatStatus.MARGIN),
        ("without VAT", VatStatus.UNKNOWN),
        ("VAT status TBC", VatStatus.UNKNOWN),
    ],
)
def test_parse_vat_cell_and_remark_agree(text, expected):
    assert parse_vat_status(text) is expected
    assert parse_vat_mention(f"Tidy van, {text}") is expected
