"""The models that the guide distinguishes, and their spellings."""

import re
from math import inf

from leafsim.vehicles.names import lookup_make
from leafsim.vehicles.text import normalize_key

_IRREGULAR_SPELLINGS = (
    "i3, i4, i8, iX, iX3, i10, i20, i30, i40, i800, ix20, ix35, iQ, e-tron, e-tron GT, Q4 e-tron, RS e-tron GT, e-208, "
    "e-2008, e-C4, e-Berlingo, e-Golf, e-up!, up!, e-Transporter, eVito, Corsa-e, Mokka-e, Vivaro-e Life, 500e, "
    "500e C, Honda e, Ka, Rio, Mii, Zoe, Fox, Eos, Ram, Fit, EcoSport, ProCeed, XCeed, MiTo, Mazda2, Mazda3, Mazda5, "
    "Mazda6, 350Z, 370Z, Mustang Mach-E, GranTurismo, GranCabrio, SpaceTourer, C4 SpaceTourer, Grand C4 SpaceTourer, "
    "Urban Cruiser, RS Q8, Fiesta Van, Astra Van, Corsa Van, Punto Evo, B-Max, C-Max, S-Max, D-Max, Grand C-Max, "
    "Focus C-Max, T-Roc, XKR-S, GTC4Lusso, LEVC, TVR, AC, Santa Fe, Maybach GLS"
)
_SPELLING_BY_KEY = {normalize_key(name): name for name in _IRREGULAR_SPELLINGS.split(", ")}
_MAX_ACRONYM_LENGTH = 3  # letters, as in GLA or ASX

# Names that are one model to a dealer: an estate and its saloon, or a Lexus and its engines.
_MODEL_MERGE_RULES = [
    (r" (?:avant|saloon|sw|sportwagon|spaceback|unspecified|dolcevita)$", ""),
    (r"^(ct|es|gs|is|lc|ls|nx|rc|rx|rx l|sc|ux) \d{3}[a-z]?$", r"\1"),
    (r"^mg (?=[a-z])", ""),
    (r"^f430$", "430"),
    (r"^(.{1,2}) class$", r"\1-class"),
    (r"^(\w{3}|sl|gl|cl|maybach gls)[ -]class$", r"\1"),
]
EXCLUDED_MODEL_NAMES = {"amg", "alpina unspecified models", "campervan"}

# A model whose adverts also count for another, because dealers use the other's name for it too.
MODEL_ALIASES = {
    "DS": {"DS 3 Crossback": "DS 3"},
    "Land Rover": {
        "Defender 90": "Defender",
        "Defender 110": "Defender",
        "Discovery 3": "Discovery",
        "Discovery 4": "Discovery",
        "Freelander 2": "Freelander",
    },
    "Porsche": {"718 Boxster": "Boxster", "718 Cayman": "Cayman"},
    "Vauxhall": {
        "Mokka X": "Mokka",
        "Crossland X": "Crossland",
        "Grandland X": "Grandland",
    },
    "Volkswagen": {"Caddy Maxi": "Caddy", "Caddy Maxi Life": "Caddy Life"},
}
# One model under two makes, which dealers mix up: each counts for the other.
CROSS_MAKE_ALIASES = {
    ("Citroën", "DS3"): ("DS", "DS 3"),
    ("Citroën", "DS4"): ("DS", "DS 4"),
    ("Citroën", "DS5"): ("DS", "DS 5"),
}
# The name of a model's electric version, where dealers use another one. Its adverts count for both names.
ELECTRIC_MODEL_NAMES = {
    "Abarth": {"500": "500e"},
    "Citroën": {"C3": "e-C3", "C3 Aircross": "e-C3 Aircross", "C4": "e-C4", "Berlingo": "e-Berlingo",
                "C5 Aircross": "e-C5 Aircross", "C4 X": "e-C4 X"},
    "Fiat": {"500": "500e", "500C": "500e C", "600": "600e"},
    "Ford": {"Puma": "Puma Gen-E"},
    "Hyundai": {"Kona": "Kona Electric", "Ioniq": "Ioniq Electric"},
    "Kia": {"Niro": "Niro EV", "Soul": "Soul EV"},
    "Mercedes-Benz": {"Vito": "eVito"},
    "MG": {"ZS": "ZS EV"},
    "Mini": {"Hatch": "Electric"},
    "Peugeot": {"208": "e-208", "2008": "e-2008", "308": "e-308", "3008": "e-3008", "408": "e-408", "5008": "e-5008"},
    "Vauxhall": {"Corsa": "Corsa-e", "Mokka": "Mokka-e"},
    "Volkswagen": {"Golf": "e-Golf", "up!": "e-up!"},
}  # fmt: skip

# Performance models that their petrol engine identifies, for adverts without a derivative:
# (make, family, badge, litres, first year, last year).
PERFORMANCE_ENGINES = [
    ("BMW", "1 Series", "M Performance", 3.0, 2013, inf),
    ("Ford", "Fiesta", "ST", 1.5, 2018, inf),
    ("Ford", "Focus", "RS", 2.3, 2016, 2018),
    ("Ford", "Puma", "ST", 1.5, 2020, inf),
    ("Honda", "Civic", "Type R", 2.0, 2001, inf),
    ("Hyundai", "i20", "N", 1.6, 2021, inf),
    ("Hyundai", "i30", "N", 2.0, 2017, inf),
    ("Mercedes-Benz", "C-Class", "AMG 43", 3.0, 2017, 2021),
    ("Mercedes-Benz", "C-Class", "AMG 63", 4.0, 2015, inf),
    ("Mercedes-Benz", "E-Class", "AMG 63", 4.0, 2017, inf),
    ("Mercedes-Benz", "GLC", "AMG 43", 3.0, 2016, 2022),
    ("Mercedes-Benz", "GLC", "AMG 63", 4.0, 2017, 2022),
    ("Toyota", "Yaris", "GR", 1.6, 2020, inf),
]

# Spellings of models that the October 2022 means lack. A name is priced only if it has enough adverts.
ADDITIONAL_MODELS = {
    "Abarth": "500e, 600e",
    "Alfa Romeo": "Junior",
    "Alpine": "A290, A390",
    "Aston Martin": "DB12, DBX",
    "Audi": "A6 e-tron, S6 e-tron, Q6 e-tron, SQ6 e-tron, Q8 e-tron, SQ8 e-tron",
    "BMW": "i5, i7, iX1, iX2, XM",
    "BYD": "Atto 2, Atto 3, Dolphin, Dolphin Surf, Seal, Seal 6, Seal U, Sealion 5, Sealion 7",
    "Changan": "Deepal S07",
    "Chery": "Tiggo 7, Tiggo 8, Tiggo 9",
    "Citroën": "C4 X, C-Zero, e-C3, e-C3 Aircross, e-C4 X, e-C5 Aircross, e-SpaceTourer",
    "Cupra": "Tavascan, Terramar",
    "Dacia": "Bigster, Spring",
    "Ferrari": "12Cilindri, 296, California T, Purosangue",
    "Fiat": "600, 600e",
    "Fisker": "Ocean",
    "Ford": "Capri, Explorer, Puma Gen-E",
    "Geely": "EX5",
    "Genesis": "G70, G80, GV60, GV70, GV80",
    "GWM": "Ora 03",
    "Honda": "e:Ny1, ZR-V",
    "Hyundai": "Inster, Ioniq 6, Ioniq 9, Kona Electric, Ioniq Electric",
    "Ineos": "Grenadier",
    "Jaecoo": "5, 7, E5",
    "Jeep": "Avenger",
    "Kia": "EV2, EV3, EV4, EV5, EV9, PV5, Niro EV, Soul EV",
    "Leapmotor": "B10, C10, T03",
    "Lexus": "LBX, LM, RZ",
    "Lotus": "Eletre, Emeya, Emira",
    "Maserati": "Grecale",
    "Mazda": "6e, CX-80",
    "Mercedes-Benz": "CLE, EQE SUV, EQS SUV",
    "MG": "Cyberster, IM5, IM6, MG4, MG4 Urban, MGS5, MGS6, ZS EV",
    "Mini": "Aceman",
    "Omoda": "5, 9, E5",
    "Peugeot": "408, e-308, e-3008, e-408, e-5008, e-Rifter, e-Traveller, iOn",
    "Polestar": "Polestar 3, Polestar 4",
    "Renault": "4 E-Tech, 5 E-Tech, Austral, Rafale, Symbioz, Twizy",
    "Škoda": "Elroq",
    "Smart": "#1, #3, #5",
    "SsangYong": "Rodius, Torres",
    "Subaru": "Crosstrek, Solterra",
    "Suzuki": "e Vitara",
    "Toyota": "bZ4X, C-HR+, GR86",
    "Vauxhall": "Frontera",
    "Volkswagen": "ID.7, ID. Buzz, Multivan, Tayron",
    "Volvo": "C40, EC40, ES90, EX30, EX30 Cross Country, EX40, EX90",
    "XPeng": "G6",
}

# Model-labelled alternatives of the same class, for models without enough adverts whose make offers no close match.
SIMILAR_MODELS = {
    "BYD Seal U, Chery Tiggo 7, Jaecoo 7, Omoda 9, SsangYong Torres, Dacia Bigster": "MG HS, Kia Sportage, Ford Kuga",
    "Omoda 5, Jaecoo 5": "MG ZS, MG HS, Nissan Qashqai",
    "Chery Tiggo 8, Chery Tiggo 9, Volkswagen Tayron": "Škoda Kodiaq, Volkswagen Tiguan Allspace, Peugeot 5008",
    "Cupra Terramar": "Cupra Formentor, Volkswagen Tiguan, Audi Q3",
    "Renault Austral, Renault Symbioz, Renault Rafale": "Renault Arkana, Nissan Qashqai, Renault Kadjar",
    "Honda ZR-V": "Honda HR-V, Honda CR-V, Toyota C-HR",
    "Lexus LBX": "Lexus UX, Toyota Yaris Cross, Toyota C-HR",
    "Mercedes-Benz CLE": "BMW 4 Series, Audi A5, Mercedes-Benz E-Class",
    "Fiat 600, Alfa Romeo Junior": "Fiat 500X, Vauxhall Mokka, Peugeot 2008",
    "Peugeot 408, Citroën C4 X": "Peugeot 308, Citroën C5 X, Citroën C4",
    "Leapmotor T03, Peugeot iOn, Citroën C-Zero, Renault Twizy": "Dacia Spring, Volkswagen e-up!, Fiat 500e",
    "Abarth 500e, Abarth 600e, Fiat 600e": "Fiat 500e, Mini Electric, Vauxhall Mokka-e",
    "BYD Atto 2, Leapmotor B10, Smart #3": "BYD Atto 3, MG MGS5, Hyundai Kona Electric",
    "Changan Deepal S07, XPeng G6, Fisker Ocean, Subaru Solterra": "Tesla Model Y, Toyota bZ4X, Škoda Enyaq",
    "Ineos Grenadier": "Land Rover Defender, Toyota Land Cruiser, Jeep Wrangler",
    "Hyundai i20 N, Peugeot 208 GTI, Renault Clio RS, Škoda Fabia vRS, SEAT Ibiza Cupra, Vauxhall Corsa VXR, "
    "Volkswagen up! GTI, Ford Puma ST": "Ford Fiesta ST, Volkswagen Polo GTI, Mini Hatch Cooper S",
    "SEAT Leon Cupra, Renault Megane RS, Vauxhall Astra VXR, Volkswagen Scirocco R, Toyota Yaris GR": (
        "Volkswagen Golf GTI, Ford Focus ST, Volkswagen Golf R"
    ),
    "Toyota GR86": "Toyota GT86, Subaru BRZ, Mazda MX-5",
}


def canonicalize_make(text: str) -> str:
    """Return the guide's spelling of a make."""
    return lookup_make(text) or _SPELLING_BY_KEY.get(normalize_key(text)) or text.title()


def canonicalize_model(text: str) -> str:
    """Return the guide's spelling of a model, after applying _MODEL_MERGE_RULES."""
    text = text.strip().lower()
    for pattern, replacement in _MODEL_MERGE_RULES:
        text = re.sub(pattern, replacement, text)
    return _SPELLING_BY_KEY.get(normalize_key(text)) or re.sub(
        r"[a-z\d]+", lambda word: _normalize_word_case(word[0]), text
    )


def _normalize_word_case(word: str) -> str:
    is_code = len(word) <= _MAX_ACRONYM_LENGTH or not word.isalpha()
    return word.upper() if is_code else word.capitalize()
