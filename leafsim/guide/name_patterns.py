"""Patterns for the trade's terms around a model name. They match lower-case tokens separated by single spaces."""

# Replaces tokens that describe a variant and are not part of the model's name.
VARIANT_PLACEHOLDER = "detail"

MAKE_ALIASES = {
    "kgm": "SsangYong",
    "kgmmotors": "SsangYong",
    "ora": "GWM",
    "gwmora": "GWM",
    "chevroletgmc": "Chevrolet",
    "mgmotor": "MG",
    "mgmotoruk": "MG",
    "lti": "London Taxis International",
}

# Makes that took over another's models. With no make given, a Leon is a SEAT.
SPIN_OFF_MAKES = {"Abarth", "Cupra", "DS"}

# Engine sizes and door counts, as written. Left in, they would turn "Discovery 3.0" into a Discovery 3.
ENGINE_OR_DOORS_PATTERN = r"(?<![a-z\d])[a-z]?\d\.\d\w*|(?<![\w.-])(?:[2-5][ -]?(?:dr|doors?)|[1-6]l)\b"

# Trims that only resemble a performance or different model: a TT S line is no TTS.
_COSMETIC_TRIM_PATTERNS = [
    r"(?:s|st|r|rs|r s|n|gt|vx|amg|x) ?line",
    r"(?:m|r|f|gr|amg|grand) sport",
    r"r (?:design|dynamic)",
    r"n (?:connecta|tec|design|sport)",
    r"(?<=aygo )x (?:play|trend|clusive?|cite|press|pression|plore|pure|style|wave|cape)",
    r"amg night",
    r"type s",
]
COSMETIC_TRIM_PATTERN = rf"\b(?:{'|'.join(_COSMETIC_TRIM_PATTERNS)})\b"

# Each number is another engine, and so another model: a C43 is worth far less than a C63.
_AMG_NUMBERS = ("35", "43", "45", "53", "55", "63", "65")
_AMG_NUMBER_PATTERN = rf"({'|'.join(_AMG_NUMBERS)})(?: ?s)?"

# Each make's abbreviations, as (pattern, replacement), applied in order.
ABBREVIATION_RULES = {
    "Audi": [
        (r"^q4\b(?! e ?tron)", "q4 e tron"),
        (r"^(s?q[68]|[as]6) (?:sportback |avant )?e ?tron", r"\1etron"),
        (r"^(s?q6)\b", r"\1etron"),
        (r"^a\d .*\b(r?s\d)\b", r"\1"),
    ],
    "BMW": [
        (r"^(m([1-8])[3-6][05][a-z]{0,2})\b", r"\2 series \1"),
        (r"^([1-8])[1-6]\d(?: ?(?:[die]|[cltx][die]|sd|xe))?\b", rf"\1 series {VARIANT_PLACEHOLDER}"),
        (r"^(\d) series (.*)\bgt\b", r"\1 series \2gran turismo"),
        (r"^\d series .*\b(m[2-8])\b", r"\1"),
        (r"^i3s\b", "i3"),
        (r"^(x[3-6]) ?m (?=competition)", r"\1m "),
    ],
    "BYD": [(r"^atto 3 evo\b", "atto 3")],
    "Ferrari": [(r"^f430\b", "430")],
    "GWM": [(r"^(?:ora )?(?:0?3|funky cat)\b", "ora 03")],
    "Genesis": [(r"^electrified (\w+)", r"\1 electric")],
    "Honda": [(r"^e ?ny ?1\b", "eny1")],
    "Renault": [(r"^([45])\b(?! e ?tech)", r"\1 e tech")],
    "Citroën": [(r"^c4 grand\b", "grand c4"), (r"^grand (picasso|spacetourer)", r"grand c4 \1")],
    "DS": [(r"^(?:ds ?)?7\b(?! crossback)", "7 crossback"), (r"\be tense\b", "electric")],
    "Fiat": [(r"^500 (?:convertible|cabriolet|cabrio)\b", "500c")],
    "Dacia": [(r"^logan\b(?! mcv)", "logan mcv")],
    "Ford": [
        (r" st ?[1-3]\b", " st"),
        (r"^ka(?: ?\+| plus)", "ka"),
        (r"^mach e\b", "mustang mach e"),
        (r"^custom\b", "transit custom"),
    ],
    "Kia": [(r"^e ?niro\b", "niro ev"), (r"(?<!\bev) [1-4]\b", f" {VARIANT_PLACEHOLDER}")],  # Kia numbers its trims
    "Land Rover": [
        (r"^(?:rr |rangerover )?(evoque|velar)\b", r"range rover \1"),
        (r"^rr\b", "range rover"),
        (r"^discovery 5\b", "discovery"),
    ],
    "Lexus": [
        (r"^(ct|es|gs|is|lc|lm|ls|nx|rc|rx|rx ?l|rz|sc|ux) ?\d{3}(?: ?[hdte])?(?:\+|\b)", rf"\1 {VARIANT_PLACEHOLDER}")
    ],
    "Mercedes-Benz": [
        (r"^ml(?=\d|\b)", "m"),
        (rf"^(?:amg )?(?!gt)([a-z]{{1,3}})(?: class)?(?: amg)?(?: \1)? ?{_AMG_NUMBER_PATTERN}\b", r"\1 amg \2"),
        (rf"^(?!gt|amg)([a-z]{{1,3}})\b(.*?) \1 ?{_AMG_NUMBER_PATTERN}\b", r"\1 amg \3\2"),
        (r"^([a-z]{1,3})(?: class)?(?: \1| ml)? ?\d{3}(?: ?(?:[deh]|de|cdi))?(?:\+|\b)", rf"\1 {VARIANT_PLACEHOLDER}"),
    ],
    "MG": [(r"^(?:mg ?)?(s?[3-6])(?: ev)?\b", r"\1")],
    "Mini": [
        (r"^(.+) (countryman|clubman|paceman|convertible|roadster|coupe|aceman)\b", r"\2 \1"),
        (r"^(?!countryman|aceman|convertible).*\b(?:electric|cooper s?e|\d+kwh)\b", "electric"),
        (rf"^(?:{VARIANT_PLACEHOLDER} )?hatch(?:back)?\b|^mini$", "hatch"),
        (rf"^(?=(?:{VARIANT_PLACEHOLDER}|cooper|one|first|john|jcw)\b)", "hatch "),
    ],
    "Nissan": [(r"^qashqai ?\+ ?2\b", "qashqai")],
    "Porsche": [(r"^(?:carrera|99[1267])\b", "911"), (r"\b(?:cross|sport) turismo\b", "estate")],
    "SEAT": [(r"^(leon|ibiza) st\b", r"\1 estate")],
    "Škoda": [(r"^citigo ?e\b", "citigo electric")],
    "Smart": [(r"^eq (\w+)", r"\1 electric"), (r"^hashtag ?", "")],
    "Suzuki": [(r"^s ?cross\b", "sx4 s cross")],
    "Tesla": [(r"^([3sxy])\b", r"model \1")],
    "Toyota": [(r"^gr (yaris|corolla)\b", r"\1 gr"), (r"^gr supra\b", "supra")],
    "Vauxhall": [(r"^gtc\b", "astra gtc")],
    "Volkswagen": [(r"^shuttle\b", "transporter shuttle"), (r"^passat cc\b", "cc")],
}

# Badges of variants worth far more than the base model. Each is a separate model, or has no price.
PERFORMANCE_BADGE_PATTERNS = {
    "Type R": r"\btype ?r\b",
    "GTI": r"\bgti\b",
    "GTD": r"\bgtd\b",
    "Sport": r"^swift\b.* sport\b",
    "R": r"^(?:golf|scirocco|t roc|tiguan|touareg|arteon|f type|xf|xk)\b.* r(?:32)?\b",
    "ST": r"^(?:fiesta|focus|puma|mondeo)\b.* st ?\d{0,3}\b",
    "RS": r"^(?:focus|clio|megane|twingo)\b.* (?:rs|r s|renault ?sport)\b",
    "vRS": r"\bvrs\b",
    "VXR": r"\bvxr\b",
    "N": r"^(?:i20|i30|kona|ioniq 5)\b.* n\b",
    "GR": r"^(?:yaris|corolla)\b(?! cross).* gr(?:mn)?\b",
    "Cupra": r". cupra\b",
    **{f"AMG {number}": rf". amg {number}\b" for number in _AMG_NUMBERS},
    "AMG": r"^(?!amg)\w+(?: class)? amg\b",
    "M Performance": r". m ?(?:[1-8][3-6][05]|[3-7][05])[a-z]{0,2}\b",
    "JCW": r"\b(?:jcw|john cooper works)\b",
    "Cooper S": r"^hatch\b.* cooper s\b",
    "Performance": r"^model [3y]\b.* perform(?:ance)?\b",
    "XPower": r"\bx ?power\b",
    "Nismo": r"\bnismo\b",
    "Raptor": r"\braptor\b",
    "SVR": r"\bsv(?:r|autobiography)?\b(?<!golf sv)",
    "Quadrifoglio": r"\bquadrifoglio\b",
    "Abarth": r". abarth\b",
    "Turbo": r"^(?:911|cayenne|macan|panamera|taycan)\b.* turbo\b",
    "GT2": r"\bgt2\b",
    "GT3": r"\bgt3\b",
    "GT4": r"\bgt4\b",
    "Camper": r"\b(?:camper|motorhome)\b",
}

# Bodies that can make a model of their own wherever they stand, as in "218i M Sport Gran Coupe".
BODY_STYLE_PATTERNS = {
    "cabriolet": r"\b(?:cabriolet|cabrio|convertible)\b",
    "cabrio": r"\b(?:cabriolet|cabrio|convertible)\b",
    "cc": r"\b(?:cc|cabriolet|convertible)\b",
    "grancoupe": r"\bgrand? coupe\b",
    "granturismo": r"\bgran turismo\b",
    "activetourer": r"\bactive tourer\b",
    "grantourer": r"\bgrand? tourer\b",
    "allroad": r"\ballroad\b",
    "crosscountry": r"\bcross country\b",
    "stepway": r"\bstepway\b",
    "suv": r"\bsuv\b",
    "van": r"\bvan\b",
}

# How makers name a model's electric twin: a "208 Electric" is an e-208.
ELECTRIC_NAME_TEMPLATES = ("e{}", "{}e", "{}ev", "{}electric")

# What may follow a model's name without making it another model. "Corolla Cross" and "Ioniq 6" are other models.
_NEUTRAL_SUFFIX_TEXT = f"""
    {VARIANT_PLACEHOLDER} class series models range
    hatch hatchback saloon sedan estate coupe convertible cabriolet cabrio roadster suv mpv 4x4 fastback liftback
    sportback avant touring tourer sports sportswagon sportwagon sportbrake sw wagon shooting kombi multispace
    softtop soft top airscape van panel crew double dcb cab pickup pick station swb lwb mwb sc spaceback outdoor
    petrol diesel hybrid electric ev phev mhev hev plug plugin recharge auto automatic manual dsg awd 4wd
    tdi tsi tfsi fsi gdi crdi cdi cdti tdci dci hdi bluehdi tce vti vvt puretech ecoboost ecoblue skyactiv
    bluemotion quattro xdrive sdrive 4matic 4motion all4 special edition editions
    s se sel sx sxi sri le ls lx ex es sr gt gte gs gx fr hse sport life style match move active allure access
    zetec titanium trend edge vignale ghia studio limited wildtrak leader design elite energy exclusiv exclusive
    griffin ultimate tech techline acenta tekna visia icon excel dynamic dynamique expression play iconic evolution
    techno feel flair shine origin lounge pop comfort essential ambiance laureate prestige premium luxury executive
    business black momentum inscription core pro xcellence technik excite portfolio vogue autobiography highline
    startline trendline cooper one first classic long standard performance carrera urban
    competition sting diamond club air glam jam slam easy street freestyle colour connect nav ultra gls evolve
    ambition elegance elegant monte extreme journey expression+ signature longitude trailhawk trophy avantgarde
    attraction ambiente touch vtr vtr+ vt dsign dstyle alpine sensation inspiration takumi beats united iv cargo
    crosstar rocks turismo competizione take high invincible barbarian warrior titan utah blade professional
    dm eq evx gts advance boost noble knight deluxe pure summit altitude motion vision select passenger
    enterprise sportive commerce progressive
"""
NEUTRAL_SUFFIXES = frozenset(_NEUTRAL_SUFFIX_TEXT.split())
# Marks, power and engine codes, such as Mk7, 150, 35, 320d, T5, L1H1 or xDrive20d.
NEUTRAL_CODE_PATTERN = (
    r"mk\d*|\d{2,4}[a-z]{0,3}|(?:[bdptv]|[ts]dv?|ed|si|ev)\d{1,3}e?|l\d(?:h\d)?|[sxe]drive\w+|sz\w?|e?hev"
)
