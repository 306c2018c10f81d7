"""Tests of the colour palette."""

import pytest

from leafsim.presentation import palette
from leafsim.presentation.vehicle_tables import TableCell


def compute_relative_luminance(colour):
    """Return the WCAG relative luminance of a "#rrggbb" colour, without the linear segment near black."""
    channels = [((value / 255 + 0.055) / 1.055) ** 2.4 for value in bytes.fromhex(colour[1:])]
    return sum(weight * value for weight, value in zip((0.2126, 0.7152, 0.0722), channels, strict=True))


@pytest.mark.parametrize("tint", [palette.RED, palette.BLUE])
@pytest.mark.parametrize(("is_dark", "text_colour"), [(False, palette.TEXT_COLOUR), (True, palette.DARK_TEXT_COLOUR)])
def test_blend_with_background_strongest_tint_meets_wcag_contrast(is_dark, text_colour, tint):
    background = palette.blend_with_background(tint, TableCell("", tint, 1).tint_strength, is_dark)
    darker, lighter = sorted(map(compute_relative_luminance, [text_colour, background]))
    assert (lighter + 0.05) / (darker + 0.05) >= 4.5
