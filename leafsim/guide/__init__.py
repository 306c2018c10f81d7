"""The built-in UK guide, its advert groups, and the index that adjusts UK prices from one date to another."""

from leafsim.guide.advert_groups import load_advert_groups
from leafsim.guide.guide import ModelOptions, UkGuide, UnpricedModel
from leafsim.guide.price_index import MIN_INDEX_DECIMAL_YEAR, compute_extrapolation_half_width, compute_log_price_level

__all__ = [
    "MIN_INDEX_DECIMAL_YEAR",
    "ModelOptions",
    "UkGuide",
    "UnpricedModel",
    "compute_extrapolation_half_width",
    "compute_log_price_level",
    "load_advert_groups",
]
