"""Regenerate the snapshot's guide-based entries after a refit of the guide: python -m tests.storage.update_snapshot"""

import json
import os
import shutil
from tempfile import TemporaryDirectory

from tests.conftest import START_TIME  # the import sets the clock to the snapshot's date
from tests.storage.snapshot import serialize_valuation
from tests.storage.test_snapshot import CASES, FIXTURE_DIRECTORY


def update_guide_based_cases():
    from leafsim import Market

    with TemporaryDirectory() as directory:
        os.environ["LEAFSIM_HOME"] = shutil.copytree(FIXTURE_DIRECTORY, f"{directory}/home")
        markets = {name: Market.open(name) for name in {case["market"] for case in CASES}}
        lines = (FIXTURE_DIRECTORY / "snapshot.jsonl").read_text().splitlines()
        for index, case in enumerate(CASES):
            if (market := markets[case["market"]]).is_guide_based:
                expected = serialize_valuation(market.value(case["car"], **case["options"]))
                lines[index] = json.dumps(case | {"expected": expected})
    (FIXTURE_DIRECTORY / "snapshot.jsonl").write_text("\n".join(lines) + "\n")
    print(f"Updated the guide-based entries as of {START_TIME:%Y-%m-%d}.")


if __name__ == "__main__":
    update_guide_based_cases()
