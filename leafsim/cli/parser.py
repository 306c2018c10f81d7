"""The argument parser. It imports no heavy dependency, so that `--help` is fast."""

import argparse
from pathlib import Path


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of `leafsim` and its subcommands."""
    parser = argparse.ArgumentParser(
        prog="leafsim", description="LeafSim prices a used car and shows why. With no command, it opens the dashboard."
    )
    parser.add_argument("--port", type=int, help="port to listen on (default: 8501, or the next free one)")
    parser.add_argument("--address", help="address to listen on; any but loopback needs sign-in or --demo")
    parser.add_argument("--demo", action="store_true", help="public demo: no sign-in, and nothing private")
    subparsers = parser.add_subparsers(title="commands", dest="command")
    parent_parsers = [_build_import_parser()]

    _add_learn_arguments(
        subparsers.add_parser("learn", parents=parent_parsers, help="train a market on files of sales or adverts")
    )
    _add_price_arguments(subparsers.add_parser("price", parents=parent_parsers, help="price every car in a file"))
    undo_parser = subparsers.add_parser("undo", help="undo the last addition to a market")
    undo_parser.add_argument("market", metavar="MARKET")
    export_parser = subparsers.add_parser("export", help="write the book and your own sales as a workbook")
    export_parser.add_argument("--out", type=Path, required=True, metavar="FILE.xlsx")
    backup_parser = subparsers.add_parser("backup", help="copy the book, markets and settings into one file")
    backup_parser.add_argument("--out", type=Path, required=True, metavar="FILE.zip")
    restore_parser = subparsers.add_parser("restore", help="replace the book, markets and settings from a backup")
    restore_parser.add_argument("file", type=Path, metavar="FILE.zip")
    lookup_parser = subparsers.add_parser("lookup", help="look a car and its MOT history up at the DVSA")
    lookup_parser.add_argument("registration", nargs="+", metavar="REGISTRATION", help="a UK plate, or a VIN")
    lookup_parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    subparsers.add_parser("markets", help="list the markets")
    subparsers.add_parser("update", help="download later months of the official used-car price index")
    return parser


def _build_import_parser() -> argparse.ArgumentParser:
    """Return the parent parser of the import options that `learn` and `price` share."""
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument(
        "--column", action="append", default=[], metavar="ROLE=HEADER", help="assign a column to a role"
    )
    parser.add_argument("--sheet", help="the workbook's sheet to read")
    parser.add_argument("--unit", choices=["miles", "km"], type=str.lower, help="the file's distance unit")
    parser.add_argument("--date-order", choices=["day-first", "month-first"], help="how to read 03/04/2026")
    parser.add_argument("--price-scale", type=float, metavar="N", help="1000 if prices are in thousands")
    return parser


def _add_learn_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--name", required=True, help="the market's name")
    parser.add_argument("--currency", help="a code such as GBP, EUR or USD")
    parser.add_argument("--prices", choices=["sold", "advertised"], help="what the prices are")
    parser.add_argument("--seller", metavar="NAME", help="the files are this other seller's adverts")
    parser.add_argument("--as-of", metavar="DATE", help="when the prices are from, for a file with no dates")
    parser.add_argument("--detail", action="append", metavar="HEADER", help="train on only these further columns")
    parser.add_argument(
        "--on-top-of",
        metavar="MARKET",
        help="the base market, which prices what your files lack; `sample` is the UK guide",
    )
    mode_group = parser.add_mutually_exclusive_group()
    mode_group.add_argument("--add", action="store_true", help="add the files to the market of this name")
    mode_group.add_argument("--replace", action="store_true", help="replace the market of this name")
    parser.add_argument("--skip-bad-rows", action="store_true", help="carry on even if many rows cannot be used")
    parser.add_argument("--left-out", type=Path, metavar="FILE.csv", help="write the rows left out, with reasons")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")


def _add_price_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("--market", help="the market's name (default: yours, else the newest, else sample)")
    parser.add_argument("--on", metavar="DATE|market", help="the date to price at (default: today)")
    parser.add_argument("--out", type=Path, required=True, metavar="OUT.csv|OUT.xlsx")
    parser.add_argument("--comparables", type=Path, metavar="COMPS.csv", help="also write each car's ten comparables")
    parser.add_argument(
        "--sound", action="append", default=[], metavar="LOT", help="price this lot although the list reports damage"
    )
    parser.add_argument("--bid", action="store_true", help="add max_bid: the maximum bid for each car")
    parser.add_argument("--costs", type=float, metavar="N", help="with --bid: fees, transport and preparation together")
    parser.add_argument("--profit", type=float, metavar="N", help="with --bid: the target profit on each car")
