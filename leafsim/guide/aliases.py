"""Model names that the guide shows to be equivalent, such as "Evoque" and "Range Rover Evoque"."""

from functools import lru_cache

from leafsim.guide.guide import UkGuide
from leafsim.vehicles.text import normalize_key


@lru_cache(maxsize=20_000)
def find_full_model_name(make: str | None, model: str) -> tuple[str, str] | None:
    """Return the guide's name if it differs from `model` only by a prefix, so that no price information is lost."""
    name = UkGuide.load().find_model_name(make, model)
    if not name:
        return None
    entered_key, guide_key = normalize_key(model), normalize_key(name[1])
    return name if guide_key.endswith(entered_key) or entered_key.endswith(guide_key) else None


@lru_cache(maxsize=100_000)
def resolve_guide_model_name(guide: UkGuide, make: str | None, model: str, trim: str | None) -> tuple[str | None, str]:
    """Return the name that `guide` prices a vehicle under, or `make` and `model` unchanged if it has none."""
    return (trim and guide.find_submodel(make, model, trim)) or guide.find_model_name(make, model) or (make, model)
