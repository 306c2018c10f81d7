"""Assemble the data of the "How it works" page for one market."""

from dataclasses import dataclass
from typing import Self

from leafsim.markets.examples import find_representative_ids
from leafsim.markets.market import Market
from leafsim.pricing.explain.tutorial import (
    ExampleTree,
    LeafComparison,
    TreeSplit,
    extract_tree_splits,
    select_example_neighbours,
)
from leafsim.vehicles.schema import PRICE, Vehicle


@dataclass(frozen=True)
class PricedVehicle:
    """Hold a market vehicle and its observed price."""

    vehicle: Vehicle
    price: float


@dataclass(frozen=True)
class ExampleNeighbour(PricedVehicle):
    """Extend `PricedVehicle` with its leaf comparison against the subject vehicle."""

    leaf_comparison: LeafComparison


@dataclass(frozen=True)
class TutorialData:
    """Hold a subject vehicle, its example neighbours and the trees that illustrate its valuation."""

    subject: PricedVehicle
    neighbours: dict[str, ExampleNeighbour]  # by title
    tree_splits: list[list[TreeSplit]]  # for each tree
    example_tree: ExampleTree

    @classmethod
    def from_market(cls, market: Market) -> Self:
        """Return the tutorial data for a representative vehicle of the most frequent model in `market`."""
        pricer, prices = market.pricer, market.artifacts.vehicles[PRICE]
        [row] = market.artifacts.get_row_positions(find_representative_ids(market, [0]))
        [vehicle] = pricer.get_records([row])
        neighbours = {}
        for title, neighbour_row in select_example_neighbours(pricer, row).items():
            neighbours[title] = ExampleNeighbour(
                pricer.get_records([neighbour_row])[0],
                prices.iloc[neighbour_row],
                LeafComparison.from_rows(pricer, row, neighbour_row),
            )
        return cls(
            PricedVehicle(vehicle, prices.iloc[row]),
            neighbours,
            extract_tree_splits(pricer),
            ExampleTree.fit(market.vehicles, vehicle),
        )
