"""What the words and badges of a derivative mean, for all makes and for each make.

Entries are separated by spaces and written as keys: lower case, without the spaces and punctuation of the badge
("DIG-T" is "digt"). "#" stands for one digit, and an entry with literal digits takes precedence over one with "#".
"""

from enum import StrEnum
from itertools import product


class Marker(StrEnum):
    """The meaning of a badge."""

    PETROL = "petrol"
    DIESEL = "diesel"
    PETROL_ENGINE = "petrol engine"  # an engine family; a hybrid may have it too
    DIESEL_ENGINE = "diesel engine"
    PETROL_BY_DEFAULT = "petrol by default"  # a name that any other fuel marker overrides, such as "Cooper"
    ENGINE = "engine"  # a combustion engine of either fuel
    MILD_HYBRID = "mild hybrid"
    MILD_IF_HYBRID = "mild if hybrid"  # an engine whose "Hybrid" version is a mild hybrid
    HYBRID = "hybrid"
    POSSIBLE_HYBRID = "possible hybrid"  # the make also uses it for hybrids that it does not badge as such
    PLUG_IN = "plug-in"
    ELECTRIC = "electric"
    ELECTRIC_MODEL = "electric model"  # outranks what only looks like an engine badge, such as Tesla's "100D"
    RECHARGEABLE = "rechargeable"  # plug-in hybrid with an engine, electric without one
    ELECTRIFIED = "electrified"  # hybrid with an engine, electric without one
    AUTOMATIC = "automatic"
    MANUAL = "manual"
    NEUTRAL = "neutral"  # contains a badge but says nothing about the specs, such as "electric seats"
    HATCHBACK = "Hatchback"
    SALOON = "Saloon"
    ESTATE = "Estate"
    COUPE = "Coupe"
    CONVERTIBLE = "Convertible"
    SUV = "SUV"
    MPV = "MPV"
    VAN = "Van"
    PICKUP = "Pickup"


def _combine(*parts: str) -> str:
    """Return every concatenation of one entry from each of `parts`. "-" is the empty entry."""
    return " ".join("".join(entries).replace("-", "") for entries in product(*map(str.split, parts))) + " "


BODY_BADGES = {
    Marker.HATCHBACK: "hatchback hatch liftback",
    Marker.SALOON: "saloon sedan",
    Marker.ESTATE: "estate touring tourer avant sw sportswagon sportwagon sportbrake shootingbrake stationwagon wagon "
    "sportstourer sporttourer touringsports",
    Marker.COUPE: "coupe grancoupe",
    Marker.CONVERTIBLE: "convertible cabriolet cabrio roadster spider spyder softtop coupecabriolet",
    Marker.SUV: "suv crossover",
    Marker.MPV: "mpv activetourer grantourer peoplecarrier minivan",
    Marker.VAN: "van panelvan crewvan",
    Marker.PICKUP: "pickup doublecab",
}

COMMON_BADGES = {
    Marker.PETROL: "petrol gasoline unleaded benzin benzina essence",
    Marker.DIESEL: "diesel heavyoil derv turbodiesel",
    Marker.PETROL_ENGINE: "tsi etsi tfsi fsi mpi gti ecotsi ecoboost tivct puretech vti thp vtitech tce sce gdi tgdi "
    "tgi dpi vtec ivtec idsi vvt vvti vvtie vvtit valvematic digt digs igt tjet twinair multiair firefly boosterjet "
    "dualjet skyactivg skyactivx eskyactivg eskyactivx mivec kompressor sidi twinspark ###i",
    Marker.DIESEL_ENGINE: "tdi sdi bitdi tdci tddi ecoblue dci bluedci hdi ehdi bluehdi cdi bluetec cdti dti crdi crd "
    "d4d dcat dtec idtec ictdi jtd jtdm multijet mjet ddis did tid ttid skyactivd eskyactivd td td# tdv# sdv# turbod "
    "d ###d",
    Marker.ENGINE: "v6 v8 v10 v12 w12 8v 12v 16v 20v 24v",
    Marker.MILD_HYBRID: "mhev mildhybrid mht 48v 48vhybrid 48vmildhybrid shvs etsi",
    Marker.HYBRID: "hybrid hybrid+ hybride hev fhev shev fullhybrid selfcharging petrolelectric dieselelectric "
    "electrichybrid hybridelectric",
    Marker.PLUG_IN: "phev plugin pluginhybrid rangeextender",
    Marker.ELECTRIC: "electric ev bev electricity allelectric pureelectric fullyelectric",
    Marker.AUTOMATIC: "auto automatic automatik automatique semiauto semiautomatic aut dsg dct cvt ecvt amt tronic "
    "stronic tiptronic multitronic steptronic stepauto geartronic xtronic lineartronic gtronic #gtronic #gtronic+ "
    "#gdct powershift speedshift eat# edc edct #at etg egs dualogic selespeed easytronic sensodrive autoshift pdk sa",
    Marker.MANUAL: "manual #mt imt",
    Marker.NEUTRAL: _combine("electric", "seat seats windows mirrors roof sunroof tailgate boot blue pack folding")
    + _combine("auto", "lights wipers hold climate aircon ac park parking dimming trader")
    + "androidauto grandtouring dmax catd categoryd",
    **BODY_BADGES,
}

_BMW_PREFIXES = "# m# - m xdrive sdrive xdrivem"
_MERCEDES_CLASSES = "- a b c e g s v cl cla cle cls gl gla glb glc gle gls ml sl slc slk"
_LEXUS_MODELS = "- ct es gs is lbx lc lm ls nx rc rx ux"
_LAND_ROVER_BADGES = {
    Marker.PETROL_ENGINE: "p### si4 si6 supercharged",
    Marker.DIESEL_ENGINE: "d### sd4 sd6 ed4",
    Marker.PLUG_IN: "p###e",
}
_PEUGEOT_BADGES = {Marker.AUTOMATIC: "edsc# edcs# 2tronic", Marker.PLUG_IN: "hybrid180 hybrid225 hybrid300"}

BADGES_BY_MAKE: dict[str, dict[Marker, str]] = {
    "Abarth": {
        Marker.ELECTRIC_MODEL: "500e 600e",
        Marker.AUTOMATIC: "mta",
        Marker.PETROL_BY_DEFAULT: "595 695 595c 695c",
    },
    "Alfa Romeo": {Marker.PETROL_ENGINE: "tb tbi jts", Marker.AUTOMATIC: "tct", Marker.ELECTRIC_MODEL: "elettrica"},
    "Audi": {
        Marker.PLUG_IN: "tfsie",
        Marker.RECHARGEABLE: "etron",
        Marker.ELECTRIC_MODEL: _combine("q4 q6 q8 sq6 sq8 a6 s6", "etron") + "etrongt",
    },
    "BMW": {
        Marker.PETROL_ENGINE: _combine(_BMW_PREFIXES, "##", "i") + _combine("###", "ci li ti is xi"),
        Marker.DIESEL_ENGINE: _combine(_BMW_PREFIXES, "##", "d") + _combine("###", "cd ld td xd"),
        Marker.PETROL_BY_DEFAULT: "m2 m3 m4 m6 m8 m135 m235 x3m x4m x5m x6m z3 z4 120 123 220 223 20xdrive m50",
        Marker.PLUG_IN: _combine(_BMW_PREFIXES, "##", "e") + "###xe ###le i8 xm rex",
        Marker.HYBRID: "activehybrid",
        Marker.ELECTRIC_MODEL: "i3 i3s i4 i5 i7 ix ix# edrive##",
        Marker.AUTOMATIC: "step smg",
        Marker.NEUTRAL: "x#msport",
    },
    "BYD": {Marker.PLUG_IN: "dmi", Marker.ELECTRIC_MODEL: "atto dolphin"},
    "Citroën": _PEUGEOT_BADGES | {Marker.ELECTRIC_MODEL: "ec3 ec4 eberlingo edispatch espacetourer ami czero"},
    "Cupra": {Marker.PLUG_IN: "ehybrid", Marker.ELECTRIC_MODEL: "born tavascan"},
    "Dacia": {Marker.ELECTRIC_MODEL: "spring"},
    "DS": {Marker.RECHARGEABLE: "etense"},
    "Fiat": {Marker.ELECTRIC_MODEL: "500e 600e", Marker.MILD_IF_HYBRID: "500 500c 500x panda tipo"},
    "Ford": {Marker.ELECTRIC_MODEL: "mache gene etransit", Marker.MILD_IF_HYBRID: "ecoboost ecoblue fiesta focus puma"},
    "Honda": {Marker.HYBRID: "immd ehev ima", Marker.PLUG_IN: "ephev", Marker.ELECTRIC_MODEL: "eny1 hondae"},
    "Hyundai": {Marker.ELECTRIC_MODEL: "ioniq5 ioniq6 ioniq9 inster", Marker.AUTOMATIC: "ivt"},
    "Jaguar": _LAND_ROVER_BADGES | {Marker.ELECTRIC_MODEL: "ipace ev400"},
    "Jeep": {Marker.PLUG_IN: "4xe"},
    "Kia": {Marker.ELECTRIC_MODEL: "ev# eniro"},
    "Land Rover": _LAND_ROVER_BADGES,
    "Lexus": {
        Marker.HYBRID: _combine(_LEXUS_MODELS, "###", "h hl") + "lbx",
        Marker.PLUG_IN: _combine(_LEXUS_MODELS, "###h+"),
        Marker.ELECTRIC_MODEL: "###e ux###e rz",
        Marker.PETROL_ENGINE: _combine(_LEXUS_MODELS, "###t"),
        Marker.DIESEL_ENGINE: "is###d",
    },
    "Mazda": {Marker.PLUG_IN: "rev"},
    "Mercedes-Benz": {
        Marker.DIESEL_ENGINE: _combine(_MERCEDES_CLASSES, "###", "d cdi") + "x###d",
        Marker.PLUG_IN: _combine(_MERCEDES_CLASSES, "###", "e de") + "s###el eperformance eauto",
        Marker.HYBRID: _combine(_MERCEDES_CLASSES, "###h"),
        Marker.PETROL_ENGINE: "cgi",
        Marker.PETROL_BY_DEFAULT: _combine("a b c cla gla glb", "160 180 200")
        + _combine("a c e g s cla cls gla glb glc gle sl", "35 43 45 53 55 63 65", "- s"),
        Marker.MILD_HYBRID: "eqboost",
        Marker.ELECTRIC_MODEL: _combine("eqa eqb eqc eqe eqs eqv", "- ### ###+") + "evito esprinter electricdrive",
    },
    "MG": {Marker.ELECTRIC_MODEL: "mg4 mg5 cyberster"},
    "Mini": {
        Marker.PETROL_BY_DEFAULT: "one cooper coopers cooperc jcw johncooperworks countrymanc",
        Marker.DIESEL_ENGINE: "oned cooperd coopersd sd",
        Marker.RECHARGEABLE: "cooperse",
        Marker.ELECTRIC_MODEL: "coopere aceman countrymane",
    },
    "Nissan": {Marker.HYBRID: "epower", Marker.ELECTRIC_MODEL: "leaf ariya env200", Marker.MILD_HYBRID: "mh"},
    "Peugeot": _PEUGEOT_BADGES | {Marker.ELECTRIC_MODEL: "e### e#### erifter epartner eexpert etraveller"},
    "Porsche": {Marker.PLUG_IN: "ehybrid sehybrid", Marker.ELECTRIC_MODEL: "taycan"},
    "Renault": {Marker.ELECTRIFIED: "etech", Marker.ELECTRIC_MODEL: "zoe ze twizy ev##"},
    "SEAT": {Marker.PLUG_IN: "ehybrid"},
    "Škoda": {Marker.RECHARGEABLE: "iv", Marker.ELECTRIC_MODEL: "enyaq elroq citigoe", Marker.MILD_HYBRID: "etec"},
    "Smart": {Marker.ELECTRIC_MODEL: "eq electricdrive", Marker.AUTOMATIC: "twinamic softouch"},
    "Subaru": {Marker.HYBRID: "eboxer", Marker.ELECTRIC_MODEL: "solterra"},
    "Suzuki": {Marker.MILD_IF_HYBRID: "boosterjet swift ignis", Marker.AUTOMATIC: "ags"},
    "Toyota": {
        Marker.HYBRID: "vvth vvtih hsd prius prius+",
        Marker.POSSIBLE_HYBRID: "cvt ecvt",
        Marker.ELECTRIC_MODEL: "bz4x",
        Marker.AUTOMATIC: "xshift mmt multidrive multimode",
    },
    "Vauxhall": {Marker.ELECTRIC_MODEL: "corsae mokkae vivaroe comboe", Marker.PLUG_IN: "ampera hybride hybrid4"},
    "Volkswagen": {
        Marker.DIESEL_ENGINE: "gtd",
        Marker.PLUG_IN: "gte ehybrid",
        Marker.ELECTRIC_MODEL: "egolf eup etransporter id# idbuzz",
    },
    "Volvo": {
        Marker.PETROL_ENGINE: "t# b#p",
        Marker.DIESEL_ENGINE: "d# b#d",
        Marker.MILD_HYBRID: "b# b#p b#d",
        Marker.PLUG_IN: "t8 twinengine",
        Marker.RECHARGEABLE: "recharge",
        Marker.ELECTRIC_MODEL: "c40 ec40 ex## es90 p8",
    },
}
BADGE_SHARING_MAKES = {"Opel": "Vauxhall", "Alpina": "BMW"}  # makes that use another make's badges

# Makes that build vehicles of one fuel only.
MARKERS_BY_MAKE = {"Tesla": Marker.ELECTRIC_MODEL, "Lucid": Marker.ELECTRIC_MODEL, "Rivian": Marker.ELECTRIC_MODEL}

# The letters that follow an engine size, as in "2.0i" and "1.6 h".
ENGINE_SUFFIX_MARKERS = {
    "dt": Marker.DIESEL_ENGINE,
    "i": Marker.PETROL_ENGINE,
    "t": Marker.PETROL_BY_DEFAULT,
    "h": Marker.HYBRID,
}

# The engine sizes in litres that a badge has been sold with. A badge with one size states it; with several, it only
# restricts what may be assumed.
ENGINE_SIZES_BY_MAKE: dict[str, dict[tuple[float, ...], str]] = {
    "BMW": {
        (2.0,): _combine("1 2 3 4 5", "18d 20d 23d")
        + _combine("- xdrive sdrive", "18d 20d 23d 25d")
        + "125d 225d 425d 128ti 230i 330e 430i 530e",
        (3.0,): _combine("3 4 5 6 7 8 m3 m4 m5 - m xdrive", "30d 35d 40d 50d")
        + "130i 335i 435i m140i m240i 340i m340i 440i m440i 640i 840i m40i xdrive40i xdrive45e xdrive50e 545e 745e",
        (1.5,): "216d 218i 225xe 225e xdrive25e",
        (4.4,): "m550i m850i m50i m60i",
        (1.5, 1.6, 2.0): "116d 116i 118i 120i 318i",
        (2.0, 3.0): "125i 330i 530i 325d m135i m235i",
        (1.6, 2.0, 2.2): "320i 420i 520i",
    },
    "Land Rover": {(2.0,): "d150 d165 d180 d240 p200 p250 p400e", (3.0,): "d250 d300 d350 p360 p400 sdv6"},
    "Jaguar": {(2.0,): "d150 d165 d180 d200 d240 p200 p250 p300 p400e", (3.0,): "d300"},
    "Mercedes-Benz": {
        (2.0, 2.1): _combine("a b c e cla gla glb glc", "220d"),
        (2.9, 3.0): _combine("e g s cls glc gle gls", "350d 400d"),
        (1.3,): _combine("a b cla gla", "250e"),
    },
}
