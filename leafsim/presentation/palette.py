"""The colours of Plotly and Altair charts, tables and PDFs. They are legible on light and dark backgrounds."""

BLUE = "#2F7ED8"  # similarity and comparables
DARK_BLUE = "#1F6BC4"  # behind white text
RED = "#D6544B"  # differences and negative amounts
GREEN = "#2A9D72"  # positive amounts
AMBER = "#D9822B"  # the subject vehicle
GREY = "#8894A3"  # the rest of the market
SERIES_COLOURS = [BLUE, AMBER, GREEN, "#9469D1", RED, "#2AA5B8"]

TEXT_COLOUR, BACKGROUND_COLOUR = "#1B2430", "#FFFFFF"
DARK_TEXT_COLOUR, DARK_BACKGROUND_COLOUR = "#E9EDF2", "#11161D"

VERDICT_COLOURS = {"Well below": BLUE, "Below": "#6FB0DE", "Fair": GREEN, "Above": AMBER, "Well above": RED}


def blend_with_background(colour: str, strength: float, dark: bool = False) -> str:
    """Return the hex colour interpolated from the background (`strength` 0) to `colour` (`strength` 1)."""
    background_rgb = bytes.fromhex((DARK_BACKGROUND_COLOUR if dark else BACKGROUND_COLOUR).removeprefix("#"))
    colour_rgb = bytes.fromhex(colour.removeprefix("#"))
    blended = [
        round(background + (foreground - background) * strength)
        for background, foreground in zip(background_rgb, colour_rgb, strict=True)
    ]
    return f"#{bytes(blended).hex()}"


def to_rgba(colour: str, opacity: float) -> str:
    """Return the hex `colour` as a CSS rgba() value."""
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return f"rgba({red}, {green}, {blue}, {opacity})"


VERDICT_TINTS = {verdict: blend_with_background(colour, 0.3) for verdict, colour in VERDICT_COLOURS.items()}
