"""Score headers for each field, and classify the headers of unmapped columns.

The classes are personal data, identifier, price leakage, post-sale outcome and vehicle feature. Patterns match whole
tokens; a stem with wildcards also matches inside a compound word.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from leafsim.ingest.mapping.synonyms import (
    ADVERT_DATE,
    ASKING_PRICE,
    CLOSING_DATE_HEADERS,
    DAY_COUNT_HEADERS,
    DESCRIPTION_HEADERS,
    GENERIC_DATE_HEADERS,
    HEADER_PATTERNS,
    SOLD_PRICE_HEADERS,
)
from leafsim.vehicles import schema as col
from leafsim.vehicles.text import normalize_key, tokenize

# Header scores. `column_scores` adds a value score on the same scale.
SYNONYM_SCORE = 2.0
HINT_SCORE = 1.0
NEUTRAL_SCORE = 0.0
_RANK_SCORE_STEP = 0.005  # score difference between consecutive synonyms of a field
_MAX_HEADER_LENGTH = 100  # longer headers are truncated before matching


def parse_synonym_keys(text: str) -> list[str]:
    """Return the normalized key of each comma-separated name in `text`."""
    return [normalize_key(name) for name in text.split(",")]


_SYNONYM_KEYS_BY_FIELD = {
    field_name: parse_synonym_keys(patterns.synonyms) for field_name, patterns in HEADER_PATTERNS.items()
}
_ALL_SYNONYM_KEYS = {name for names in _SYNONYM_KEYS_BY_FIELD.values() for name in names}
_SOLD_PRICE_KEYS = parse_synonym_keys(SOLD_PRICE_HEADERS)
# Tokens that do not change the meaning of a header, as in "Vehicle make" or "Price (GBP)".
_HEADER_STOP_WORDS = set(
    parse_synonym_keys(
        "vehicle, veh, car, of, the, in, type, key, name, value, gbp, eur, euro, usd, pln, zł, chf, inr, kr, sek, nok, "
        "dkk, km, mi, miles, l, cc, litres, liters, cm3, ccm, ttc, brutto, 000, 000s, 1000, thousands, k, lakh, lakhs"
    )
)
# Data providers prefix the attributes that they supply, as in "CAPRange" and "DVLA Make".
_PROVIDER_STOP_WORDS = {"cap", "dvla", "smmt", "glass", "glasses", "hpi", "mvris"}
_TRIM_STOP_WORDS = {"model", "full", "description", "desc", "text"}  # as in "Model version"
_TAX_INCLUSIVE_PATTERN = re.compile(r"\b(?:inc|incl|including|with) (?:vat|tax)\b")
_TAX_EXCLUSIVE_PATTERN = re.compile(r"\b(?:ex|exc|excl|excluding|before|plus) (?:vat|tax)\b|\bnett?o?\b")
# A sold price header is any combination of a sale token and amount tokens.
_SALE_TOKENS = set(
    parse_synonym_keys("sold, sale, sales, selling, out, invoice, inv, vk, verkauf, vente, venta, vendita, verkoop")
)
_AMOUNT_TOKENS = set(
    parse_synonym_keys("actual, final, agreed, price, amount, amt, total, at, for, gross, preis, prix, de")
)
# Part-exchange columns describe a different vehicle, and unit columns contain no amounts.
_EXCLUDED_HEADER_PATTERN = re.compile(r"\b(?:px|p x|pex|part ex\w*|trade in|units?$|currency(?: code)?$)\b")

_PERSON_PATTERN = (
    r"buyer|purchaser|seller|vendor|supplier|dealer|driver|\w*advis[eo]r|consultant|manager|agent|broker|rep|exec|"
    r"executive|staff|employee|user|technician|engineer|inspector|appraiser|valuer|specialist|contact|signatory|"
    r"sales ?(?:person|man|woman|team)|cust\w*|\w*(?:client|klient|klant|kund|kaufer|berater|vende[ud]|acheteur)\w*|"
    r"comprador|nabywca|\w*koper|(?:owner|keeper) details|^(?:new |last |previous |registered )?(?:owner|keeper)$|"
    r"by$|(?:sold|invoiced?|delivered|bill|ship) to|(?:bought|purchased) from|(?:sold|bought)(?:to|by|from)|invoiced$"
)
_PERSONAL_DATA_PATTERN = (
    r"\w*(?:mail|phone|telef|addr|(?<!he)adres|postcode|zipcode|birth)\w*|tel|mobile|mob|movil|street|town|city|ville|ort|"
    r"woonplaats|direccion|indirizzo|postal|post code|pcode|zip|plz|latitude|longitude|^(?:lat|lng|long?)$|"
    r"dob|gender|sex|iban|bank|"
    r"account|acct|dni|nif|bsn|pesel|notes?|comments?|remarks"
)
# Equipment whose name contains a word of the two patterns above.
_EQUIPMENT_PATTERN = (
    r"(?:\w*phone|mobile|driver(?: s)?) (?:prep\w*|kit|holder|charg\w+|connect\w*|integration|interface|mirror\w*|"
    r"air ?bags?|seat|assist\w*)|(?:bluetooth|hands ?free) \w*phone"
)
_ADVERT_METADATA_PATTERN = (
    r"(?:media|img|pic|image|photo|picture|video)s? ?(?:count|cnt|num\w*|total)|(?:n|nb|num|of|has) "
    r"(?:media|img|pic|image|photo|picture|video)s?|images|videos|favou?rite[sd]|likes|saves|featured|promoted|"
    r"sponsored|boosted|(?:ad|advert|listing|post) (?:type|tier|rank|position)|(?:search|page) (?:rank|position|number)"
)
_PERSON_NAME_PATTERN = r"\w*(?:name|naam)|nom|nombre|nome|cognome|prenom|apellidos?|nazwisko"
_IDENTIFIER_PATTERN = (
    r"id|vin|ref|reference|reg|registration|vrm|plate|chassis|stock|invoice|lot|url|link|image|index|row|unnamed|"
    r"kennzeichen|fahrgestellnummer|immatriculation|matricula|targa|kenteken|^(?:no|nr|number)$|store code|"
    r"custom label|custom number|photos?|pictures?"
)
_PRICE_LEAKAGE_PATTERN = (
    r"\w*(?:price|preis|prix|precio|prezzo|prijs|cena|discount)\w*|^band$|costs?|vat|profit|margin|valuation|value|mmr|"
    r"msrp|rrp|cap|glass|glasses|kbb|guide|estimated?|retail|trade|reserve|deposit|commission|comm|paid|purchase|"
    r"bought|net|gross|total|finance|payment|monthly|balance|allowance|fees?|prep|asking|bid|offer|siv|stand|gp|ek|"
    r"mwst|ust|gewinn|ertrag|deckungsbeitrag|anzahlung|marge|tva|cout|cote|coste|iva|margen|margine|beneficio|costo|"
    r"btw|winst|zysk"
)
_POST_SALE_PATTERN = (
    r"days?|weeks|dis|standtage|standzeit|time (?:to|on|in)|(?:stock|lot|advert|listing) age|sold|sale|sell|turn|"
    r"views|clicks|leads|enquir\w+|inquir\w+|bids|bidders|watchers|viewings|test drives?|px|part ex\w*|"
    r"duration|feedback|satisfaction|csi|nps"
)
_VEHICLE_FEATURE_PATTERN = (
    r"\w*(?:colou?r|kolor|kleur|farbe|couleur|nadwozi|karosse|carro[sz]|leistung|puissance|vermogen|gewicht|power)\w*|"
    r"col|cor|colore|paint|paintwork|metallic|body\w*|interior|upholstery|trim|grade|condition|zustand|etat|histor\w+|"
    r"fsh|style|[bw]?hp|ps|kw|cv|poten\w+|moc|weight|poids|peso|tax|mpg|kmpl|co2|emissions?|euro|ulez|torque|economy|"
    r"consumption|owners|keepers|ownership|owner type|doors?|seats?|seating|drive|drivetrain|driveline|wheels?|"
    r"wheelbase|engine|cylind\w+|gears?|batter\w+|range|boot|length|size|speed|^age|warrant\w+|guarantee|accidents?|"
    r"damaged?|clean title|title status|write off|imported|certified|equip\w+|options?|specs?|variant|version|roof|"
    r"segment|class|state|region"
)


def tokenize_header(header: str) -> tuple[str, ...]:
    """Return the tokens of `header`, also splitting at camelCase boundaries."""
    return tokenize(re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", " ", header[:_MAX_HEADER_LENGTH]))


def has_header_tokens(pattern: str, header: str) -> bool:
    """Return whether `pattern` matches whole tokens of the lowercased, unaccented `header`."""
    return bool(pattern and re.search(rf"\b(?:{pattern})\b", " ".join(tokenize_header(header))))


def to_attribute_name(header: str) -> str:
    """Return `header` in snake case: `tax(£)` and `Tax` both become `tax`."""
    return "_".join(tokenize(header[:60])).replace("+", "")


@lru_cache(maxsize=20_000)
def score_header(field_name: str, header: str) -> float | None:
    """Return the score of `header` for `field_name`, or None if the header excludes that field."""
    normalized_text = " ".join(tokenize_header(header))
    if normalize_key(normalized_text) in _SYNONYM_KEYS_BY_FIELD[field_name]:
        return _score_synonym(field_name, normalize_key(normalized_text))
    text_without_tax = _TAX_EXCLUSIVE_PATTERN.sub("", _TAX_INCLUSIVE_PATTERN.sub("", normalized_text))
    if _EXCLUDED_HEADER_PATTERN.search(normalized_text) or has_header_tokens(
        HEADER_PATTERNS[field_name].exclusion_pattern, text_without_tax
    ):
        return None
    if normalize_key(normalized_text) in _ALL_SYNONYM_KEYS:
        return NEUTRAL_SCORE  # exact synonym of a different field
    if synonym := _find_embedded_synonym(field_name, header, text_without_tax):
        is_tax_exclusive = bool(_TAX_EXCLUSIVE_PATTERN.search(normalized_text))  # prefer the tax-inclusive price
        return _score_synonym(field_name, synonym) - (_RANK_SCORE_STEP / 2 if is_tax_exclusive else 0)
    return HINT_SCORE if has_header_tokens(HEADER_PATTERNS[field_name].hint_pattern, header) else NEUTRAL_SCORE


def _score_synonym(field_name: str, synonym: str) -> float:
    return SYNONYM_SCORE + _RANK_SCORE_STEP * (
        len(_SYNONYM_KEYS_BY_FIELD[field_name]) - _SYNONYM_KEYS_BY_FIELD[field_name].index(synonym)
    )


def _find_embedded_synonym(field_name: str, header: str, normalized_text: str) -> str | None:
    """Return the best synonym of `field_name` left after removing stop words, brackets or a dotted prefix, or None."""
    tokens = [word for word in normalized_text.split() if word not in _HEADER_STOP_WORDS]
    if field_name in (*col.ATTRIBUTES, col.TRIM):
        tokens = [word for word in tokens if word not in _PROVIDER_STOP_WORDS]
    if field_name == col.TRIM:
        tokens = [word for word in tokens if word not in _TRIM_STOP_WORDS] or tokens
    before_bracket = normalize_key(re.sub(r"[(\[].*", "", header[:_MAX_HEADER_LENGTH]))
    last_field = (
        normalize_key(header[:_MAX_HEADER_LENGTH].rpartition(".")[2]) if field_name not in col.ID_COLUMNS else ""
    )  # dealer.id is not a vehicle identifier
    synonyms = [
        key for key in ("".join(tokens), before_bracket, last_field) if key in _SYNONYM_KEYS_BY_FIELD[field_name]
    ]
    is_sale_amount = (
        _SALE_TOKENS & set(tokens)
        and set(tokens) <= _SALE_TOKENS | _AMOUNT_TOKENS
        and normalized_text not in ("invoice", "inv")
    )
    if field_name == col.PRICE and is_sale_amount and normalized_text != "out":
        synonyms.append(_SOLD_PRICE_KEYS[-1])
    return min(synonyms, key=_SYNONYM_KEYS_BY_FIELD[field_name].index, default=None)


def is_field_header(field_name: str, header: str) -> bool:
    """Return whether `header` is a synonym of `field_name`."""
    return (score_header(field_name, header) or NEUTRAL_SCORE) >= SYNONYM_SCORE


def detect_header_fields(cells: Iterable[str]) -> set[str]:
    """Return the fields for which `cells` contains a synonym, counting at most one field per cell."""
    candidate_headers = (cell for cell in cells if len(cell) <= _MAX_HEADER_LENGTH and any(map(str.isalpha, cell)))
    matched_fields = (
        next((field_name for field_name in HEADER_PATTERNS if is_field_header(field_name, cell)), None)
        for cell in candidate_headers
    )
    return set(filter(None, matched_fields))


def is_sold_price_header(header: str) -> bool:
    """Return whether `header` denotes the price of a completed sale."""
    return (score_header(col.PRICE, header) or NEUTRAL_SCORE) > _score_synonym(col.PRICE, "price")


def is_asking_price_header(header: str) -> bool:
    """Return whether `header` is a synonym of, or a hint for, the asking price."""
    return (score_header(ASKING_PRICE, header) or NEUTRAL_SCORE) >= HINT_SCORE


def is_generic_date_header(header: str) -> bool:
    """Return whether `header` is a word for "date" that names no event."""
    return normalize_key(header) in parse_synonym_keys(GENERIC_DATE_HEADERS)


def is_closing_date_header(header: str) -> bool:
    """Return whether `header` denotes the end of an auction or a listing, whether or not the vehicle sold."""
    return normalize_key(header) in parse_synonym_keys(CLOSING_DATE_HEADERS)


def is_advert_date_header(header: str) -> bool:
    """Return whether `header` is a synonym of, or a hint for, the advert date."""
    return (score_header(ADVERT_DATE, header) or NEUTRAL_SCORE) >= HINT_SCORE


def is_advert_metadata_header(header: str) -> bool:
    """Return whether `header` denotes a property of the advert, such as its photo count."""
    return has_header_tokens(_ADVERT_METADATA_PATTERN, header)


def is_day_count_header(header: str) -> bool:
    """Return whether `header` denotes a number of days in stock."""
    return normalize_key(header) in parse_synonym_keys(DAY_COUNT_HEADERS)


def is_description_header(header: str) -> bool:
    """Return whether `header` denotes a full vehicle description or title."""
    return normalize_key(header) in parse_synonym_keys(DESCRIPTION_HEADERS) or has_header_tokens("title|^name$", header)


def is_vehicle_feature_header(header: str) -> bool:
    """Return whether `header` denotes a property of the vehicle, such as colour or power."""
    return has_header_tokens(_VEHICLE_FEATURE_PATTERN, header)


def is_personal_data_header(header: str) -> bool:
    """Return whether `header` denotes a person, contact details or free-text notes."""
    if has_header_tokens(_EQUIPMENT_PATTERN, header):
        return False
    is_person_name = has_header_tokens(_PERSON_NAME_PATTERN, header) and not is_vehicle_feature_header(header)
    return (
        is_person_name
        or has_header_tokens(_PERSON_PATTERN, header)
        or has_header_tokens(_PERSONAL_DATA_PATTERN, header)
    )


def is_identifier_header(header: str) -> bool:
    """Return whether `header` denotes an identifier of a vehicle or row."""
    return has_header_tokens(_IDENTIFIER_PATTERN, header)


def is_price_leakage_header(header: str) -> bool:
    """Return whether `header` denotes a monetary amount that could leak the price."""
    return has_header_tokens(_PRICE_LEAKAGE_PATTERN, header)


def is_post_sale_header(header: str) -> bool:
    """Return whether `header` denotes a value known only after listing or sale, such as days to sell."""
    return has_header_tokens(_POST_SALE_PATTERN, header)
