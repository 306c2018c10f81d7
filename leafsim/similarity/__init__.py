"""LeafSim similarity search for any tree ensemble. The package is independent of the vehicle domain.

`search` holds the public `LeafSim` class. It combines `adapters`, which get leaf indices from each model library, with
`index`, which finds the rows that share the most leaves using the compiled loops in `kernels`.
"""

from leafsim.similarity.adapters import get_leaf_indices
from leafsim.similarity.index import LeafIndex, Neighbours
from leafsim.similarity.search import LeafSim

__all__ = ["LeafIndex", "LeafSim", "Neighbours", "get_leaf_indices"]
