"""Canonical names of makes, fuels, transmissions and sale types, and one spelling for each category."""

import re
from functools import lru_cache

import numpy as np
import pandas as pd

from leafsim.vehicles.text import normalize_key, tokenize

_MAKE_NAMES = (
    "Abarth, Acura, Aixam, Alfa Romeo, Alpina, Alpine, Aston Martin, Audi, Austin, Bentley, BMW, Bugatti, Buick, BYD, "
    "Cadillac, Caterham, Changan, Chery, Chevrolet, Chrysler, Citroën, Cupra, Dacia, Daewoo, Daihatsu, Daimler, "
    "Datsun, Dodge, DS, Ferrari, Fiat, Fisker, Ford, Geely, Genesis, GMC, Great Wall, GWM, Haval, Holden, Honda, "
    "Hummer, Hyundai, Ineos, Infiniti, Isuzu, Iveco, Jaecoo, Jaguar, Jeep, KGM, Kia, Lada, Lamborghini, Lancia, "
    "Land Rover, LDV, Leapmotor, LEVC, Lexus, Lincoln, Lotus, Lucid, Lynk & Co, Mahindra, Maruti Suzuki, Maserati, "
    "Maxus, Maybach, Mazda, McLaren, Mercedes-Benz, Mercury, MG, Mini, Mitsubishi, Morgan, Nio, Nissan, Oldsmobile, "
    "Omoda, Opel, Perodua, Peugeot, Plymouth, Polestar, Pontiac, Porsche, Proton, Ram, Renault, Rivian, Rolls-Royce, "
    "Rover, Saab, Saturn, Scion, SEAT, Škoda, Smart, SsangYong, Subaru, Suzuki, Tata, Tesla, Toyota, Triumph, TVR, "
    "Vauxhall, Volkswagen, Volvo, XPeng, Aion, Farizon, Skywell"
)
_MAKES_BY_KEY = {normalize_key(name): name for name in _MAKE_NAMES.split(", ")} | {
    "vw": "Volkswagen", "volkswagon": "Volkswagen", "merc": "Mercedes-Benz", "mercedes": "Mercedes-Benz",
    "mb": "Mercedes-Benz", "hyundi": "Hyundai", "chevy": "Chevrolet", "alfa": "Alfa Romeo", "aston": "Aston Martin",
    "land": "Land Rover", "maruti": "Maruti Suzuki", "dsautomobiles": "DS", "rolls": "Rolls-Royce",
    "pug": "Peugeot", "mgmotor": "MG", "mgmotoruk": "MG", "kgmmotors": "KGM",
}  # fmt: skip
RETAIL, TRADE = "Retail", "Trade"
_TRADE_SALE_PATTERN = re.compile(r"trade(?!in)|auction|wholesale|dispos|b2b|^t$|^dealer$|handler|handel|marchand")
_MAX_NAME_LENGTH = 120  # characters; a longer name is truncated
_FILE_NAME_STOP_WORDS = {"sales", "sold", "stock", "cars", "used", "export", "data", "train", "test", "copy"}
BOOLEAN_LABELS = {"0": "No", "1": "Yes", "n": "No", "y": "Yes", "no": "No", "yes": "Yes", "false": "No", "true": "Yes"}
_MISSING_VALUE_KEYS = {"", "na", "nan", "null", "unknown", "notknown", "notsupported", "tbc", "boite"}

_LEADING_YEAR_PATTERN = re.compile(r"^(?:19|20)\d\d\s+(?:\(\w+\)\s+)?(?=\D)")  # as in "2018 (68) Ford Fiesta"
_BODY_STYLE_PATTERN = re.compile(
    r"^\d?(?:dr|doors?)?(?:hatch|saloon|sedan|estate|(?:station)?wagon|suv|crossover|coupe|convertible|cabrio|mpv|"
    r"minivan|van$|pickup|kombi|limousine|kleinwagen|berlin[ae])"
)
_COLOURS = {"black", "white", "silver", "grey", "gray", "blue", "red", "green", "yellow", "orange", "beige"}
_ELECTRIC_PATTERN = r"ele[ckt]?tr|^el(?=ben|dies)"
_COMBUSTION_PATTERN = r"petrol|diesel|gas|ben[sz]|essence"
# The first pattern that matches a value's normalized key gives its canonical name.
_FUEL_PATTERNS = {
    "Plug-in Hybrid": r"plugin|phev|rechargeable|enchufable|ricaricabile|laddhybrid",
    "Hybrid": rf"h[yi]bri|hybry|ibrid|^m?hev$|^(?=.*(?:{_ELECTRIC_PATTERN}))(?=.*(?:{_COMBUSTION_PATTERN}))",
    "LPG": r"lpg|gpl|glp|autogas",
    "CNG": r"cng|erdgas|metano|gnv",
    "Electric": r"^ele[ck]?t|^b?ev$|^el$",
    "Diesel": r"diesel|gazole|gasoil|gasoleo|gasolio|napedowy|^d$|^derv$|^heavyoil$",
    "Petrol": r"petrol|gasolin|benz|bensin|essence|unleaded|^gas$|^[pb]$",
}
_TRANSMISSION_PATTERNS = {
    "Semi-Auto": r"semi|halbauto|polauto",
    "Automatic": r"auto|cvt|dsg|dct|tronic|dualshift|^at?$|speedat$",
    "Manual": r"manu|schalt|handgesch|mecani|^man$|^mt?$|speedmt$",
}


def is_body_style(text: str) -> bool:
    """Return whether `text` starts with a body style, after any door count."""
    return bool(_BODY_STYLE_PATTERN.search(normalize_key(text)))


def is_colour(text: str) -> bool:
    """Return whether `text` is a basic colour name."""
    return normalize_key(text) in _COLOURS


def clean_text(text: str) -> str:
    """Return `text` with single spaces, or "" if it is a missing-value marker or a spreadsheet error."""
    text = " ".join(text[:_MAX_NAME_LENGTH].replace("\0", "").split())
    is_spreadsheet_error = text.startswith("#") and text.endswith(("!", "?"))  # such as #REF!
    return "" if is_spreadsheet_error or normalize_key(text) in _MISSING_VALUE_KEYS else text


def lookup_make(text: str) -> str | None:
    """Return the canonical make for a name or alias, or None."""
    return _MAKES_BY_KEY.get(normalize_key(text))


def split_leading_make(text: str) -> tuple[str | None, str]:
    """Return the make that `text` starts with after any year, and the remainder; or None and `text`."""
    parts = _LEADING_YEAR_PATTERN.sub("", text).split()
    if normalize_key("".join(parts[:2])) == "rangerover":
        return "Land Rover", " ".join(parts)
    for length in (3, 2, 1):
        if len(parts) >= length and (make := lookup_make("".join(parts[:length]))):
            return make, " ".join(parts[length:])
    return None, text


def infer_make_from_file_name(name: str) -> str | None:
    """Return the make in a name such as `vw.csv`, `Audi sales 2026.csv` or `cars.xlsx (Audi)`, or None."""
    title = name.rpartition(" (")[2] if name.endswith(")") else name.rpartition(".")[0]
    tokens = [word for word in tokenize(title) if not word.isdigit() and word not in _FILE_NAME_STOP_WORDS]
    return lookup_make("".join(tokens))


def _match_canonical_name(patterns: dict[str, str], text: str) -> str | None:
    return next((name for name, pattern in patterns.items() if re.search(pattern, normalize_key(text))), None)


def lookup_fuel(text: str) -> str | None:
    """Return the canonical fuel for the value of a fuel column, or None."""
    return _match_canonical_name(_FUEL_PATTERNS, text)


def lookup_transmission(text: str) -> str | None:
    """Return the canonical transmission for the value of a transmission column, or None."""
    return _match_canonical_name(_TRANSMISSION_PATTERNS, text)


@lru_cache(maxsize=10_000)
def canonicalize_name(attribute: str, text: str) -> str:
    """Return the canonical name of a make, fuel or transmission; for any other value, the cleaned `text`."""
    text = clean_text(text)
    lookup = {"make": lookup_make, "fuel": lookup_fuel, "transmission": lookup_transmission}.get(attribute)
    if lookup is None or not text:
        return text
    return lookup(text) or text


def normalize_spellings(column: pd.Series) -> pd.Series:
    """Return `column` as categories, each in its most frequent spelling. Blanks become missing values."""
    codes, unique_values = pd.factorize(column)
    texts = unique_values.tolist()
    counts = np.bincount(codes[codes >= 0], minlength=len(texts))
    spellings: dict[str, str] = {}
    for _, text in sorted(zip(-counts, texts, strict=True)):
        if normalize_key(text) and normalize_key(text) not in spellings:
            spellings[normalize_key(text)] = text if lookup_make(text) == text else _normalize_case(text)

    sorted_keys = sorted(spellings)
    positions = {name: position for position, name in enumerate(sorted_keys)}
    # A missing cell has the code -1, both before and after.
    recoded = np.array([*(positions.get(normalize_key(text), -1) for text in texts), -1], np.int32)
    categories = pd.Index([spellings[name] for name in sorted_keys], dtype="str")
    return pd.Series(pd.Categorical.from_codes(recoded[codes], categories), column.index, name=column.name)


def _normalize_case(text: str) -> str:
    """Return "Corsa" for "CORSA" or "corsa". Codes (RAV4) become upper case, and short upper-case words (GTI) stay."""
    if not (text.isupper() or text.islower()):
        return text

    def convert_word(word: re.Match[str]) -> str:
        is_word = word[0].isalpha() and (len(word[0]) > 3 or text.islower())
        return word[0].capitalize() if is_word else word[0].upper()

    return re.sub(r"\w+", convert_word, text)


def classify_sale_type(text: str) -> str:
    """Return TRADE for an auction or dealer-to-dealer sale, which fetches less than retail; otherwise RETAIL."""
    return TRADE if _TRADE_SALE_PATTERN.search(normalize_key(text)) else RETAIL
