"""Write the guide, its price index, its advert groups and its holdout summary. They hold no row of any source."""

import argparse
from hashlib import sha256
from pathlib import Path

import pandas as pd

from data.guide_fit.cross_validation import build_validation_table, cross_validate, fit_interval_weights
from data.guide_fit.fit import GuideInputs, fit_guide_tables
from data.guide_fit.holdout_summary import build_holdout_tables
from data.guide_fit.registrations import compute_coverage
from leafsim.guide.advert_groups import ADVERT_GROUPS_PATH
from leafsim.guide.guide import GUIDE_PATH
from leafsim.guide.holdout import HOLDOUT_SUMMARY_PATH
from leafsim.guide.price_index import PRICE_INDEX_PATH
from leafsim.guide.tables import build_parameter_table, parse_parameter_table, serialize_tables


def write_guide_files(inputs: GuideInputs, predictions: pd.DataFrame) -> None:
    """Fit all of `inputs`, calibrate the intervals on the holdout `predictions`, and write all but the summary."""
    fitted = fit_guide_tables(inputs)
    groups_text = fitted.advert_groups.to_csv(index=False, lineterminator="\n")
    about = parse_parameter_table(fitted.guide_tables["about"])
    tables = fitted.guide_tables | {
        "about": build_parameter_table(about | {"groups_hash": sha256(groups_text.encode()).hexdigest()[:12]}),
        "range": build_parameter_table(fit_interval_weights(predictions)),
        "record": build_validation_table(predictions),
    }
    GUIDE_PATH.write_text(serialize_tables(tables), encoding="utf-8", newline="\n")
    PRICE_INDEX_PATH.write_text(serialize_tables(fitted.index_tables), encoding="utf-8", newline="\n")
    ADVERT_GROUPS_PATH.write_text(groups_text, encoding="utf-8", newline="\n")
    print(tables["record"].to_string(index=False))
    print("Source levels:", fitted.source_levels)
    print("Fraction of licensed cars:", compute_coverage(inputs.registrations, tables["models"]))


def main() -> None:
    """Run the cross-validation and the final fit on the directory named on the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="the directory with uk/, uk-recent/, uk-adverts/ and reference/")
    inputs = GuideInputs.from_directory(parser.parse_args().directory)
    predictions = cross_validate(inputs)
    write_guide_files(inputs, predictions)
    tables = build_holdout_tables(predictions)
    HOLDOUT_SUMMARY_PATH.write_text(serialize_tables(tables), encoding="utf-8", newline="\n")
    print(tables["similarity_bins"].to_string(index=False))


if __name__ == "__main__":
    main()
