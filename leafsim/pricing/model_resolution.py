"""Resolution of an entered make, model and trim to the name under which a market files that vehicle."""

from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import NamedTuple

from leafsim.guide import UkGuide, aliases
from leafsim.pricing.catalogue import Catalogue, ModelKey
from leafsim.vehicles.schema import FUEL, MAKE, MODEL
from leafsim.vehicles.text import normalize_key, tokenize
from leafsim.vehicles.titles import Specs, parse_specs, parse_title, resolve_performance_model, resolve_qualified_model
from leafsim.vehicles.titles.specs import ELECTRIC

_CACHE_SIZE = 100_000
# How makers name the electric version of a model, as keys: e-208, Corsa-e, Niro EV, Kona Electric.
_ELECTRIC_NAME_TEMPLATES = ("e{}", "{}e", "{}ev", "{}electric")
_IRREGULAR_ELECTRIC_NAMES = {"Mini": ({"hatch", "hatchcoopers", "cooper"}, "electric")}


class ResolvedModel(NamedTuple):
    """A name in the market's spelling or, if the market lacks the model, as entered."""

    make: str | None
    model: str
    trim: str | None  # the entered trim, after any derivative that was entered as part of the model
    specs: Specs  # what the entered model and trim state
    year: int | None  # a year that was entered as part of the model


class ModelResolver:
    """Maps names to one market's models. It never maps a name to a shorter one that is another vehicle."""

    def __init__(self, catalogue: Catalogue, guide: UkGuide | None) -> None:
        """`guide` is the UK guide if the market is built on it; it supplies the other names of its models."""
        self._catalogue = catalogue
        self._guide = guide
        self._variants_by_model = catalogue.variants.by_model
        self._models_by_key = {(make, normalize_key(model)): model for make, model in self._variants_by_model if model}
        self._labels_by_key = {normalize_key(model): model for model in catalogue.categories.get(MODEL, [])}
        self._dealer_electric_models: set[ModelKey] = set()
        self.resolve = lru_cache(_CACHE_SIZE)(self._resolve)
        self._list_longer_names = lru_cache(_CACHE_SIZE)(self._collect_longer_names)

    def keep_electric_models(self, models: Iterable[ModelKey]) -> None:
        """Never rename electric vehicles of `models`: the dealer's own sales are filed under these names."""
        self._dealer_electric_models.update(models)

    def find_prefix_models(self, make: str | None, model: str) -> list[str]:
        """Return the market's models that `model` extends by whole words, longest first: Ioniq for "Ioniq 6"."""
        tokens = tokenize(model)
        keys = [(make, "".join(tokens[:count])) for count in range(len(tokens) - 1, 0, -1)]
        return [self._models_by_key[key] for key in keys if key in self._models_by_key]

    def _resolve(self, make: str | None, model: str, trim: str | None, fuel: str | None) -> ResolvedModel:
        entered_text, year = f"{model} {trim or ''}", None
        if normalize_key(model) not in self._labels_by_key:
            make, model, trim, year = self._split_description(make, model, trim)
        if trim:
            model = resolve_qualified_model(resolve_performance_model(model, trim), trim)
        make, model = self._find_market_name(make, model, trim)
        if trim and (qualified_model := resolve_qualified_model(model, trim)) != model:  # 420i is now 4 Series
            make, model = self._find_market_name(make, qualified_model, trim)
        if (make, model) not in self._variants_by_model:
            model, trim = self._find_model_with_name_in_trims(make, model, trim)
        specs = parse_specs(make or "", entered_text)
        if specs.fuel is None and not entered_text.startswith(model):  # "Q8 e-tron" says more than "Q8 Sportback"
            specs = parse_specs(make or "", f"{model} | {entered_text}")
        if (fuel or specs.fuel) == ELECTRIC:
            model = self._find_electric_model(make, model)
        return ResolvedModel(make, model, trim, specs, year)

    def _split_description(
        self, make: str | None, model: str, trim: str | None
    ) -> tuple[str | None, str, str | None, int | None]:
        """Split a `model` such as "Golf 2.0 TDI SE". Without a spec after it, an unknown word may be the name's."""
        title = parse_title(model, self._labels_by_key.keys(), make or "")
        specs = title.specs
        has_specs = specs.engine_size or specs.transmission or specs.door_count or ELECTRIC in specs.compatible_fuels
        if not title.model or (title.trim and not has_specs):
            return make, model, trim, None
        if MAKE in self._catalogue.categories:
            make = make or title.make or None
        return make, title.model, f"{title.trim} {trim or ''}".strip() or None, title.year

    def _find_market_name(self, make: str | None, model: str, trim: str | None) -> tuple[str | None, str]:
        model = self._labels_by_key.get(normalize_key(model), model)
        if MAKE not in self._catalogue.categories:
            return make, model
        if self._guide and (trim or (make, model) not in self._variants_by_model):
            make, model = aliases.resolve_guide_model_name(self._guide, make, model, trim)
        if make is None and len(makes := self._catalogue.variants.find_makes(model)) == 1:
            [make] = makes
        if (make, model) not in self._variants_by_model:
            make, model = self._models_by_full_name.get(aliases.find_full_model_name(make, model), (make, model))
        if (make, model) not in self._variants_by_model:  # two makes may spell one name differently: DS3 and DS 3
            model = self._labels_by_key.get(normalize_key(model), model)
        return make, model

    @cached_property
    def _models_by_full_name(self) -> dict[tuple[str, str] | None, tuple[str | None, str]]:
        names = [(make, model) for make, model in self._variants_by_model if model]
        return {aliases.find_full_model_name(*name): name for name in names if aliases.find_full_model_name(*name)}

    def _find_model_with_name_in_trims(self, make: str | None, model: str, trim: str | None) -> tuple[str, str | None]:
        """Return "2 Series" for "2 Series Gran Coupe" if the market has 2 Series trims that say Gran Coupe."""
        for prefix in self.find_prefix_models(make, model):
            if normalize_key(model) in self._list_longer_names(make, prefix):
                suffix = " ".join(model.split()[len(prefix.split()) :])
                is_in_trim = normalize_key(suffix) in normalize_key(trim or "")
                return prefix, trim if is_in_trim else f"{suffix} {trim or ''}".strip()
        return model, trim

    def _collect_longer_names(self, make: str | None, model: str) -> set[str]:
        trims = self._catalogue.list_trims({MAKE: make, MODEL: model})
        return {normalize_key(parse_title(f"{model} {trim}", make=make or "").model) for trim in trims}

    def _find_electric_model(self, make: str | None, model: str) -> str:
        """Return the name under which the market files the electric version of `model`; by default `model`."""
        if (make, model) in self._dealer_electric_models:
            return model
        key = normalize_key(model)
        keys = [template.format(key) for template in _ELECTRIC_NAME_TEMPLATES]
        base_keys, electric_key = _IRREGULAR_ELECTRIC_NAMES.get(make or "", ((), ""))
        if key in base_keys:
            keys.append(electric_key)
        if (make, model) not in self._variants_by_model:  # "e-Niro" in a market that has a "Niro EV" or a "Niro"
            stems = [key.removeprefix("e"), *(key.removesuffix(suffix) for suffix in ("e", "ev", "electric"))]
            templates = (*_ELECTRIC_NAME_TEMPLATES, "{}")
            keys += [template.format(stem) for stem in stems if stem != key for template in templates]
        for candidate in filter(None, (self._models_by_key.get((make, key)) for key in keys)):
            if any(
                variant.specs.get(FUEL, ELECTRIC) == ELECTRIC for variant in self._variants_by_model[make, candidate]
            ):
                return candidate
        return model
