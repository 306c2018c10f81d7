"""The fonts, page layout and letterhead that all PDFs share."""

import io
import unicodedata
from collections.abc import Callable
from datetime import date
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import Any
from xml.sax.saxutils import escape

from reportlab.lib.colors import HexColor
from reportlab.lib.enums import TA_RIGHT
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.platypus import HRFlowable, KeepInFrame, Paragraph, SimpleDocTemplate, Table

from leafsim.presentation import palette
from leafsim.vehicles.formatting import format_long_date

REGULAR_FONT, BOLD_FONT = "DejaVuSans", "DejaVuSans-Bold"
MUTED_COLOUR = "#56616F"
ALL_CELLS = ((0, 0), (-1, -1))
_PAGE_MARGIN = 40
_FRAME_PADDING = 6  # ReportLab's default, inside the margins
CONTENT_WIDTH = A4[0] - 2 * (_PAGE_MARGIN + _FRAME_PADDING)
_REPORTLAB_LOCK = Lock()  # ReportLab's fonts keep state that is shared between documents


def build_pdf(title: str, author: str, build_story: Callable[[], list[Any]], single_page: bool = True) -> bytes:
    """Return an A4 PDF of the flowables from `build_story`, which is called after the fonts are registered.

    With `single_page`, the content is scaled down to fit one page.
    """
    buffer = io.BytesIO()
    margins = dict.fromkeys(("leftMargin", "rightMargin", "topMargin", "bottomMargin"), _PAGE_MARGIN)
    with _REPORTLAB_LOCK:
        _register_fonts()
        flowables = [KeepInFrame(0, 0, build_story(), mode="shrink")] if single_page else build_story()
        SimpleDocTemplate(buffer, pagesize=A4, title=title, author=author, **margins).build(flowables)
    return buffer.getvalue()


def replace_missing_glyphs(text: str) -> str:
    """Return `text` without the characters that the font lacks, such as emoji and Asian scripts.

    Each is NFKD-decomposed. If it is still missing, a letter or digit becomes "?" and anything else is dropped.
    """
    glyphs = pdfmetrics.getFont(REGULAR_FONT).face.charToGlyph
    decomposed = "".join(
        character if ord(character) in glyphs else unicodedata.normalize("NFKD", character) for character in text
    )
    characters = []
    for character in decomposed:
        if ord(character) in glyphs:
            characters.append(character)
        elif character.isalnum():
            characters.append("?")
    return "".join(characters)


def build_paragraph(
    text: str, size: float, font: str = REGULAR_FONT, colour: str = palette.TEXT_COLOUR, **style: Any
) -> Paragraph:
    """Return a paragraph of `text`, escaped so that ReportLab does not parse it as markup."""
    return Paragraph(
        escape(replace_missing_glyphs(text)),
        ParagraphStyle("text", fontName=font, fontSize=size, leading=size * 1.3, textColor=HexColor(colour), **style),
    )


def build_padding_style(horizontal: float, vertical: float) -> list[tuple[Any, ...]]:
    """Return the table style commands that set the padding of every cell."""
    amounts = {"LEFT": horizontal, "RIGHT": horizontal, "TOP": vertical, "BOTTOM": vertical}
    return [(f"{edge}PADDING", *ALL_CELLS, amount) for edge, amount in amounts.items()]


def build_letterhead(heading: str) -> list[Any]:
    """Return the flowables for `heading`, today's date and a horizontal rule."""
    title = build_paragraph(heading, 14, BOLD_FONT)
    print_date = build_paragraph(
        f"Printed on {format_long_date(date.today())}", 9, colour=MUTED_COLOUR, alignment=TA_RIGHT
    )
    style = [("VALIGN", *ALL_CELLS, "BOTTOM"), *build_padding_style(0, 2)]
    return [
        Table([[title, print_date]], [CONTENT_WIDTH * 0.7, CONTENT_WIDTH * 0.3], style=style),
        HRFlowable(width="100%", color=HexColor(palette.BLUE), thickness=1.5, spaceAfter=12),
    ]


@cache
def _register_fonts() -> None:
    """Register Matplotlib's DejaVu fonts without importing it. The built-in fonts lack glyphs such as Ł and ₹."""
    spec = find_spec("matplotlib")
    assert spec and spec.origin
    for name in (REGULAR_FONT, BOLD_FONT):
        pdfmetrics.registerFont(TTFont(name, Path(spec.origin).parent / "mpl-data" / "fonts" / "ttf" / f"{name}.ttf"))
