"""Parse the VAT status of a price, and convert a price to the total that the buyer pays."""

import re
from enum import Enum, auto

from leafsim.vehicles.text import tokenize

STANDARD_VAT_RATE = 20.0  # in percent
_MAX_STATUS_LENGTH = 200  # characters


class VatStatus(Enum):
    """The VAT status that a text states for a price."""

    UNSTATED = auto()  # the text is blank, or says nothing about VAT
    MARGIN = auto()  # no VAT is shown or added
    QUALIFYING = auto()  # the sale is on a VAT invoice; by trade custom the price includes the VAT
    INCLUSIVE = auto()  # the price is stated to include VAT
    EXCLUSIVE = auto()  # VAT is added to the price
    UNKNOWN = auto()  # the text is not understood, or contradicts itself


_NEGATOR = r"(?:no|not|non|none|never|isn t)"
_ADDED = (
    r"(?:added|add|additional|in addition|extra|payable|apply|applies|applicable|chargeable|charged"
    r"|due|on top|to pay|on (?:the )?hammer)"
)
# Each rule consumes the words that it matches, so a negated phrase is never read again as its positive form.
_RULES = [
    (re.compile(rf"(?<!\S)(?:{pattern})(?!\S)"), status)
    for pattern, status in (
        (
            rf"{_NEGATOR} (?:vat )?(?:inc|incl|included|including|inclusive|includes?)(?: of)?(?: vat)?"
            rf"|{_NEGATOR} in (?:the )?price",
            VatStatus.EXCLUSIVE,
        ),
        (rf"{_NEGATOR} (?:a |on |in |the |vat )*margin(?:al)?", VatStatus.QUALIFYING),
        (
            rf"{_NEGATOR} (?:vat )?(?:qual\w*|q|reclaimable|recoverable|deductible|vatable)"
            rf"|{_NEGATOR} (?:(?:subject|liable) (?:to|for) |plus |\+ |additional |extra )?vat(?: to be| to| is)?"
            rf"(?: {_ADDED})?|{_NEGATOR} (?:to be )?{_ADDED}|vat (?:free|paid|none|no|nil|n a)|(?:vat )?exempt"
            r"|(?:zero|0) (?:rated|vat)|margin(?:al)?|second hand scheme|^(?:m|nq|nv|ums|vms)$",
            VatStatus.MARGIN,
        ),
        (
            r"(?:inc|incl|including|includes|inclusive|included)(?: of)?(?: vat)?|with vat|gross",
            VatStatus.INCLUSIVE,
        ),
        (
            r"(?:\+|plus|ex|exc|excl|excluding|excludes|exclusive|before|pre|net|subject to|liable (?:to|for)"
            r"|attracts|add)"
            rf"(?: of)? vat|vat (?:is |to |will |be )*(?:{_ADDED}|excl?|excluded|exclusive|\+)"
            r"|^(?:(?:\+|plus)(?: 20)?|ex|excl?|excluded|excluding|exclusive|nett?)$",
            VatStatus.EXCLUSIVE,
        ),
        (r"qual|qualif\w*|vatq|vq|^(?:vat )?q$|reclaimable|recoverable|deductible", VatStatus.QUALIFYING),
    )
]
_FEE_CLAUSE = re.compile(r"\b(?:fees?|premium|commission|delivery|indemnity|admin|warranty|month|pcm)\b", re.I)
_UNCERTAIN = re.compile(r"\b(?:may|might|maybe|possibly|tbc|tba|unknown|if|check|ask|not|non|no)\b")
_AMBIGUOUS_MENTION = re.compile(
    r"\bwithout vat\b|\bvat (?:status )?(?:is )?(?:tb[ac]|unknown|to be confirmed|may|might|see|ask)\b"
)
_BLANK_PHRASES = {"", "n a", "na", "nan", "null"}
_YES, _NO = {"y", "yes", "true", "1"}, {"n", "no", "none", "nil", "false", "0", "0 00"}


def parse_vat_status(text: str, header: str = "") -> VatStatus:
    """Return the status that a cell of a VAT column states. `header` gives a bare yes or no its meaning."""
    phrase = _normalize_phrase(text)
    if "?" in text:
        return VatStatus.UNKNOWN
    if phrase in _BLANK_PHRASES:
        return VatStatus.UNSTATED
    if phrase in _YES | _NO:
        return _parse_answer(phrase in _YES, _apply_rules(_normalize_phrase(header)))
    status = _apply_rules(phrase)
    if status in (VatStatus.UNSTATED, VatStatus.QUALIFYING) and re.match(r"commercial\b", phrase):
        return VatStatus.EXCLUSIVE  # auctions add VAT to a commercial vehicle's hammer price
    return VatStatus.UNKNOWN if status is VatStatus.UNSTATED else status


def parse_vat_mention(text: str) -> VatStatus:
    """Return the status that a price, a header or a remark mentions. Clauses about fees are ignored."""
    clauses = re.split(r"[;|\n]|,\s|(?<!\bex)(?<!\bexc)(?<!\bexcl)(?<!\binc)(?<!\bincl)\.\s", text, flags=re.I)
    phrases = (_normalize_phrase(clause) for clause in clauses if not _FEE_CLAUSE.search(clause))
    relevant = [phrase for phrase in phrases if "vat" in phrase.split()]
    if not relevant:
        return VatStatus.UNSTATED
    # In free text "including" refers to VAT only when it stands next to it.
    nearby = re.findall(r"(?:\S+ ){0,3}vat(?: \S+){0,3}", " ".join(relevant))
    status = _apply_rules(re.sub(r"\binc\w* (?!vat|of vat)(?=\S)", "", " ".join(nearby)))
    is_ambiguous = status is VatStatus.UNSTATED and _AMBIGUOUS_MENTION.search(" ".join(nearby))
    return VatStatus.UNKNOWN if is_ambiguous else status


def compute_vat_factor(vat_rate: float) -> float:
    """Return the multiplier from a price before VAT to the total. `vat_rate` is in percent."""
    return 1 + vat_rate / 100


def _normalize_phrase(text: str) -> str:
    """Return `text` as lower-case words, with "+" and "vat" as separate words and without amounts before "vat"."""
    spaced = re.sub(r"v\.a\.t\.?", "vat", text[:_MAX_STATUS_LENGTH].lower()).replace("+", " + ")
    spaced = re.sub(r"(?<![a-z])(plus|ex|exc|excl|inc|incl|no|non)vat", r" \1 vat", spaced)
    spaced = re.sub(r"\bvat(?=incl|excl|qual|margin|free)|(?<=\d)(?=[a-z])", r"\g<0> ", spaced)
    spaced = re.sub(r"[1-9][\d.]{0,4} ?% ?(?=vat)|(?<=vat) ?(?:@|at)? ?\(?[1-9][\d.]{0,4} ?%", "", spaced)
    return " ".join(tokenize(spaced))


def _apply_rules(phrase: str) -> VatStatus:
    """Return the one status that `phrase` states: UNSTATED if no rule matches, and UNKNOWN if rules conflict."""
    statuses = set()
    for pattern, status in _RULES:
        phrase, match_count = pattern.subn("_", phrase)
        if match_count:
            statuses.add(status)
    if statuses & {VatStatus.INCLUSIVE, VatStatus.EXCLUSIVE}:
        statuses.discard(VatStatus.QUALIFYING)
    if not statuses:
        return VatStatus.UNSTATED
    if len(statuses) > 1 or (_UNCERTAIN.search(phrase) and statuses != {VatStatus.EXCLUSIVE}):
        return VatStatus.UNKNOWN
    return VatStatus.UNKNOWN if re.search(r"\b(?:may|might|if|tbc)\b", phrase) else statuses.pop()


def _parse_answer(is_yes: bool, header_status: VatStatus) -> VatStatus:
    """Return the status for a yes or no under a header that states `header_status`."""
    if is_yes:
        # Under a bare "VAT", yes does not say whether the VAT is included or added.
        return VatStatus.UNKNOWN if header_status is VatStatus.UNSTATED else header_status
    return VatStatus.UNKNOWN if header_status in (VatStatus.MARGIN, VatStatus.INCLUSIVE) else VatStatus.MARGIN
