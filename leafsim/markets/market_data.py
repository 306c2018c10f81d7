"""Define the contents of a market as plain data."""

from dataclasses import dataclass, field

from leafsim.ingest import ImportOptions
from leafsim.markets.adverts.advert_file import MarketAdverts
from leafsim.markets.overrules import OverruleAction
from leafsim.markets.source_file import SourceFile
from leafsim.pricing.adverts.evidence import DealerStock
from leafsim.pricing.artifacts import TrainingArtifacts
from leafsim.vehicles.basis import PriceBasis


@dataclass(frozen=True)
class Provenance:
    """Record where a market's vehicles came from."""

    import_options: ImportOptions = field(default_factory=ImportOptions)  # inherited by the next import
    base_name: str | None = None
    base_basis: PriceBasis | None = None
    is_public: bool = False  # contains only a public dataset, and is read-only
    removed_row_ids: tuple[int, ...] = ()  # rows of the sales that the user removed
    removed_row_digests: tuple[str, ...] = ()  # the same, for rows whose source file has since been removed
    overrules: dict[int, OverruleAction] = field(default_factory=dict)  # by row id
    unused_extra_features: tuple[str, ...] = ()  # present in the sources, but not model inputs
    is_separate: bool = False  # made beside the dealer's market, which it must not replace as the default

    def format_description(self, basis: PriceBasis) -> str:
        """Return the display text for `basis` and any base market."""
        return f"{basis}, plus {self.base_basis}" if self.base_basis else str(basis)


@dataclass(frozen=True)
class MarketData:
    """Hold a market's source files and the artifacts trained from them."""

    name: str
    version: str  # changes on every training run
    basis: PriceBasis
    provenance: Provenance
    sources: list[SourceFile]
    artifacts: TrainingArtifacts  # the guide's own, in a market that has adverts and no sales
    adverts: MarketAdverts = field(default_factory=MarketAdverts)
    stock: DealerStock | None = None  # from the book; it is never saved with the market
