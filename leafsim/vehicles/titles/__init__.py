from leafsim.vehicles.titles.models import find_model_family, resolve_performance_model, resolve_qualified_model
from leafsim.vehicles.titles.parser import ParsedTitle, is_derivative, parse_title, parse_titles, split_make
from leafsim.vehicles.titles.specs import Specs, parse_specs
from leafsim.vehicles.titles.tokens import MAX_TITLE_LENGTH

__all__ = [
    "MAX_TITLE_LENGTH",
    "ParsedTitle",
    "Specs",
    "find_model_family",
    "is_derivative",
    "parse_specs",
    "parse_title",
    "parse_titles",
    "resolve_performance_model",
    "resolve_qualified_model",
    "split_make",
]
