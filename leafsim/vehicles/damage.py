"""Parse a free-text remark for a write-off, a non-runner or serious damage.

Each damage term is judged within its own clause. It does not count if it is negated ("never stolen or written off")
or has another subject ("balance written off", "PX taken was Cat N").
"""

import re
from collections.abc import Iterable
from enum import Enum, IntEnum, StrEnum, auto
from typing import NamedTuple


class DamageStatus(IntEnum):
    """The outcome of parsing, ordered by severity."""

    NOT_REPORTED = 0
    UNKNOWN = 1  # the text mentions damage, but does not establish that it is serious or present
    DAMAGED = 2


class DamageKind(Enum):
    """The category of a damage term."""

    CATEGORY = auto()
    WRITE_OFF = auto()
    SALVAGE = auto()
    SPARES_OR_REPAIR = auto()
    NON_RUNNER = auto()
    STRUCTURAL = auto()
    FLOOD = auto()
    FIRE = auto()
    GRADE_U = auto()
    UNSPECIFIED = auto()


class DamageVerdict(StrEnum):
    """The sentence that states the damage decision in the note of a list's row."""

    DAMAGED = "The list calls it a write-off or non-runner."
    OVERRULED = "You marked it as sound."


class DamageFinding(NamedTuple):
    """The status and kind of the damage that a text reports."""

    status: DamageStatus = DamageStatus.NOT_REPORTED
    kind: DamageKind | None = None
    trigger: str = ""  # the words that decided `status`, as written


NO_DAMAGE = DamageFinding()
_CONTEXT_LENGTH = 90  # characters examined on each side of a term, which keeps parsing linear in the text's length

_TIMING_DRIVE = r"(?:cam|timing|wet) (?:belt|chain)"
# A space in a term stands for any short separator. Terms have no lookaround, so Arrow can run them as a prefilter.
_TERMS = {
    DamageKind.CATEGORY: r"cat[^a-z0-9,;'’]{1,3}[abcdnsux]|cat[bcdn]|cat[ae]gory [abcdnsux]"
    r"|[bcdns] cat(?:[ae]gory)?$",
    DamageKind.WRITE_OFF: r"writ(?:e|t?en) offs?|total loss|insurance loss|totall?ed|vcar|ins(?:urance)? w/o"
    r"|uneconomic(?:al)? (?:to )?repair|beyond (?:economic(?:al)? )?repair",
    DamageKind.SALVAGE: r"salvaged?|(?:rebuilt|junk|branded) title|certificate of destruction|scrap (?:only|car)",
    DamageKind.SPARES_OR_REPAIR: r"(?:spares?|parts) (?:or|and|&|n)? repairs?|repairs? or (?:spares|parts)"
    r"|(?:spares|parts|breaking|breaker) only|(?:sold|selling|breaking) (?:as|for) (?:spares|parts|scrap)"
    r"|for (?:spares|breaking|scrap)",
    DamageKind.NON_RUNNER: r"none? (?:runners?|running|start(?:er|ing)?|drive(?:r|able))|not a runner|no start|no drive"
    r"|(?:not|isn t) (?:running|starting|drive?able)|undrive?able|inoperable"
    r"|(?:does not|doesn t|will not|won t|would not|wouldn t|did not|cannot|can t|fails to|failed to|unable to)"
    r" (?:start|run|drive|fire|move under)|(?:engine|gearbox) (?:is |has )?"
    r"(?:seized|blown|failure|failed|dead|missing|removed|gone|hydro locked)|(?:seized|blown|dead) (?:engine|gearbox)"
    r"|(?:needs?|requires?) (?:an? )?(?:new|replacement|recon(?:ditioned)?) (?:engine|gearbox)"
    rf"|snapped {_TIMING_DRIVE}|{_TIMING_DRIVE} (?:has )?snapped",
    DamageKind.STRUCTURAL: r"(?:structural(?:ly)?|chassis|frame) (?:legs? |rails? )?(?:is |are )?(?:badly |heavily )?"
    r"(?:damaged?|repair(?:s|ed)?|unsound|bent|twisted|corro(?:sion|ded)|rot(?:ten)?)"
    r"|roll(?:ed)? over damaged?|(?:been|was) rolled"
    r"|(?:bent|twisted|damaged?(?: to)?(?: the)?) (?:chassis|structure)"
    r"|air bags? (?:have |has )?(?:deployed|blown|gone off|out)|deployed air bags?|cut (?:and|&|n) shut",
    DamageKind.FLOOD: r"(?:flood|water) damaged?|flooded|flood (?:car|vehicle|title|loss|affected|water)|submerged"
    r"|(?:in a|by|from) flood(?:ing)?",
    DamageKind.FIRE: r"(?:fire|smoke) damaged?|burn(?:t|ed) out|(?:engine(?: bay)?|electrical|caught|damaged by) fire",
    DamageKind.GRADE_U: r"(?:nama grade|nama|grade) (?:u|unclassified)",
    DamageKind.UNSPECIFIED: r"(?:accident|crash|collision|heavy|major|severe|extensive|unrecorded) damaged?"
    r"|damaged repair(?:ed|able)|stolen (?:and |& )?recovered|hpi (?:marker|hit|register(?:ed)?|recorded)"
    r"|water ingress|engine knock(?:s|ing)?|(?:engine|gearbox) fault",
}
_SEPARATOR = r"[^a-z0-9,;]{0,3}"
_TERM_PATTERNS = {kind: terms.replace(" ", _SEPARATOR) for kind, terms in _TERMS.items()}
DAMAGE_TERM_PATTERN = rf"\b(?:{'|'.join(_TERM_PATTERNS.values())})\b"
_TERM = re.compile("|".join(rf"\b(?P<{kind.name}>{terms})\b" for kind, terms in _TERM_PATTERNS.items()), re.I)
# In a column of remarks, one of these words is a report by itself. Elsewhere it may be a trim or a surname.
_KEYWORDS = {
    "flood": DamageKind.FLOOD,
    "fire": DamageKind.FIRE,
    "structural": DamageKind.STRUCTURAL,
    "rolled": DamageKind.STRUCTURAL,
}
DAMAGE_KEYWORD_PATTERN = "|".join(_KEYWORDS)
_CLAUSE_BOUNDARY = re.compile(r"[,;!|•()\[\]*\n]|\.(?!\d)|\s[-–—]\s|\b(?:but|however|although|though)\b", re.I)

_NEGATOR = r"\b(?:no|not|never|non|nor|neither|without|zero|nil|\w+n['’]t|isnt|hasnt|(?:free|clear) (?:of|from))"
_FILLER = (
    r"(?:[ -]+(?:an?|any|the|been|ever|be|being|had|has|have|is|was|in|on|as|previous(?:ly)?|prior|known|recorded"
    r"|declared|listed|classed|registered|reported|suffered|sustained|insurance|visible|sold|need|require"
    r"|subject (?:to|of)|(?:signs?|evidence|history|records?) of))*"
)
_HISTORY_ITEM = (
    r"(?:stolen|theft|crashed|clocked|scrapped|imported|exported|damaged?|accidents?|(?:outstanding )?finance"
    r"|flood(?:ed)?|fire|water|structural|salvage|writ\w+[ -]?off|(?:cat(?:egory)? )?[abcdnsux])(?: damaged?)?"
)
_HISTORY_LIST = rf"{_NEGATOR}{_FILLER} {_HISTORY_ITEM}(?: ?[,/]{_FILLER} ?{_HISTORY_ITEM})*"
_DIRECT_NEGATION = re.compile(rf"{_NEGATOR}{_FILLER}[ -]+$")
_COORDINATED_NEGATION = re.compile(
    rf"(?:{_HISTORY_LIST}(?:,? n?or| ?/)|{_NEGATOR}(?: [\w'’]+){{1,4}} n?or){_FILLER} ?$"
)
# "Never stolen, written off or clocked" negates its middle item. "No finance, Cat S" does not.
_OPEN_NEGATED_LIST = re.compile(rf"{_HISTORY_LIST},{_FILLER} ?$")
_LIST_CONTINUATION = re.compile(rf"(?:, ?{_HISTORY_ITEM})*,? n?or (?!repair|[abcdnsux]\b)")
_FIELD_SUFFIX = r"(?: (?:check(?:ed)?|status|history|markers?|records?|register|category|damage|title))*"
_NEGATIVE_ANSWER = re.compile(
    rf"{_FIELD_SUFFIX}(?:[ -]free\b(?! \w)|[ :?=(–—-]+(?:no|none|nil|false|never|negative|(?:all )?clear|passed|n/a"
    r"|(?:not|none) (?:recorded|found|reported|listed))(?= ?(?:$|[,;.|)/\n]|\w+ ?:)))"
)
_OPEN_ANSWER = re.compile(
    rf"{_FIELD_SUFFIX}[ :?=(–—-]+(?:unknown|not known|tbc|tba|pending|(?:not |un)checked|n$)| check(?:ed)?\W*$"
)
_CHECK_PREFIX = re.compile(r"\bcheck(?:s|ed)? (?:for|against)\b[^.;:]*$")
# A hedged negation: "cannot confirm it is not a write-off".
_HEDGE = re.compile(r"\b(?:confirm|guarantee|verify|sure|say)\b")

_PART_EXCHANGE = r"(?:px|p/x|p/?ex|part[ -]?ex\w*|trade[ -]in)"
_OTHER_VEHICLE_BEFORE = re.compile(
    rf"(?<!\bthis )(?<!\bin )\b{_PART_EXCHANGE}(?: (?:taken|car|vehicle|in))*(?: (?:was|is|had)\b|(?<=taken) )"
    r"|\b(?:previous|old|last|other|courtesy|donor) (?:car|van|vehicle)\b|\breplace(?:s|ment for)\b"
)
_OTHER_VEHICLE_AFTER = re.compile(rf" {_PART_EXCHANGE} taken\b| (?:\w+ )?(?:taken )?(?:in|as) {_PART_EXCHANGE} against")
_AUXILIARIES = r"(?: (?:of|is|was|are|were|has|have|had|been|to|be|a|now|all|[£€$]?\d[\d,.]*))*[ :]+$"
_MONEY = (
    r"(?:balance|finance|loan|debt|deposit|fees?|charges?|shortfall|invoice|amount|interest"
    r"|remainder|difference|costs?|vat)"
)
_MONEY_BEFORE = re.compile(rf"(?:\b{_MONEY}|[£€$]\d{{1,3}}(?:\.\d\d)?){_AUXILIARIES}")
_MONEY_AFTER = re.compile(rf"(?: (?:of|the|remaining|bad|[£€$]\d[\d,.]*))* {_MONEY}\b| [£€$]\d{{1,3}}(?![\d,k])")
_COMPONENT_BEFORE = re.compile(
    r" ?(?:(?:the|one|two|front|rear|spare|[no]/?s/?[fr]?) )*(?:tyres?|tires?|wheels?|alloys?|clutch|bulbs?|fuses?"
    r"|air ?con\w*|a/c|fan|heater|radio|sat ?nav|wipers?|clock|stop[ /-]start|start[ /-]stop|door|window|sunroof"
    rf"|mirrors?|(?:key )?fob|handbook|service book){_AUXILIARIES}"
)
_PERSON_BEFORE = re.compile(
    r"\b(?:owner|keeper|customer|seller|vendor|driver|you|i|we|he|she|wife|husband|mother|father)"
    r"(?: (?:is|was|now|simply|just))* $"
)
_COMPONENT_PREDICATE = re.compile(r"writ|not |isn|does|will|won|inoperable|burn|water|frame", re.I)
# Contexts in which a term has another meaning, as (the text before it, the text after it).
_OTHER_MEANINGS = {
    DamageKind.CATEGORY: (
        r"(?:\bd-|\b(?:tax|ved|licen[cs]e|emissions?|thatcham|alarm|dogs? (?:or|and|n))\W{1,2})$",
        r"[ -](?:line|tronic|licen[cs]e|tax|bit|little|few|hairs?|alarm)\b|/[cv]\b",
    ),
    DamageKind.SALVAGE: (None, r" (?:ltd|limited|parts)\b"),
    DamageKind.NON_RUNNER: (
        None,
        r"[ /-]stop\b|[ -]?(?:issues?|problems?|faults?|out|away|belt|shaft|train|oil|mounts?|covers?|under ?tray)\b",
    ),
    DamageKind.FIRE: (None, r" (?:red|extinguisher|clutch|bulb)\b"),
    DamageKind.FLOOD: (None, r" with (?:light|calls|enquiries|extras)\b"),
}
_QUALIFIED_RUNNING = re.compile(r" (?:well|right|smoothly|properly|first time|(?:when|from) cold)\b")


def parse_damage(text: str, is_remark: bool = False) -> DamageFinding:
    """Return the most severe finding in `text`, or `NO_DAMAGE`.

    `is_remark` means that `text` describes the vehicle's condition, so a clause such as "Flood" counts by itself.
    """
    text = re.sub(r"[^\S\n]+", " ", text)
    findings = [_classify_term(match) for match in _TERM.finditer(text)]
    if is_remark and not re.search(_NEGATOR + r"\b", text, re.I):
        clauses = (clause.strip() for clause in _CLAUSE_BOUNDARY.split(text.replace("/", ",")))
        findings += [
            DamageFinding(DamageStatus.DAMAGED, _KEYWORDS[clause.lower()], clause)
            for clause in clauses
            if clause.lower() in _KEYWORDS
        ]
    return select_most_severe(findings)


def select_most_severe(findings: Iterable[DamageFinding]) -> DamageFinding:
    """Return the first finding with the highest status, or `NO_DAMAGE` if there is none."""
    return max(findings, key=lambda finding: finding.status, default=NO_DAMAGE)


def overrule_damage(note: str) -> str:
    """Return `note` with a DAMAGED verdict replaced by OVERRULED."""
    return note.replace(DamageVerdict.DAMAGED, DamageVerdict.OVERRULED)


def _classify_term(match: re.Match[str]) -> DamageFinding:
    """Return the finding for one matched term, given its negation and its subject."""
    kind = DamageKind[str(match.lastgroup)]
    before = match.string[max(match.start() - _CONTEXT_LENGTH, 0) : match.start()].lower()
    after = match.string[match.end() : match.end() + _CONTEXT_LENGTH].lower()
    clause_before = _CLAUSE_BOUNDARY.split(re.sub(r"(?<=\d),(?=\d)", "", before))[-1]
    # "S category" counts only as a whole clause, because "Cooper S cat" names a trim.
    is_reversed_category = kind is DamageKind.CATEGORY and not match[0].lower().startswith("cat")
    if is_reversed_category and clause_before.strip():
        return NO_DAMAGE
    if _has_other_meaning(kind, before, after) or _has_other_subject(kind, match[0], clause_before, after):
        return NO_DAMAGE
    if _is_negated(kind, before, after):
        is_uncertain = bool(_HEDGE.search(clause_before))
        if not is_uncertain:
            return NO_DAMAGE
    else:
        is_uncertain = bool(
            kind is DamageKind.UNSPECIFIED
            or (kind is not DamageKind.CATEGORY and _OPEN_ANSWER.match(after))
            or _CHECK_PREFIX.search(clause_before)
            or (kind is DamageKind.NON_RUNNER and _QUALIFIED_RUNNING.match(after))
        )
    return DamageFinding(DamageStatus.UNKNOWN if is_uncertain else DamageStatus.DAMAGED, kind, match[0])


def _has_other_meaning(kind: DamageKind, before: str, after: str) -> bool:
    """Return whether the term is part of an unrelated phrase, such as "tax category B" or "D-CAT S"."""
    prefix, suffix = _OTHER_MEANINGS.get(kind, (None, None))
    return bool((prefix and re.search(prefix, before)) or (suffix and re.match(suffix, after)))


def _has_other_subject(kind: DamageKind, term: str, clause_before: str, after: str) -> bool:
    """Return whether the clause is about money, a person, a component or another vehicle."""
    if term.lower().endswith("drive") and _PERSON_BEFORE.search(clause_before):
        return True
    clause_after = _CLAUSE_BOUNDARY.split(after)[0]
    if _OTHER_VEHICLE_BEFORE.search(clause_before) or _OTHER_VEHICLE_AFTER.match(clause_after):
        return True
    if re.search(r"\btook (?:an? |in an? )?$", clause_before) and re.search(_PART_EXCHANGE, clause_after):
        return True
    if kind is DamageKind.WRITE_OFF and (_MONEY_BEFORE.search(clause_before) or _MONEY_AFTER.match(after)):
        return True
    # "Alloy wheels non runner" is an unpunctuated list. A component is the subject only if it opens the clause.
    return bool(_COMPONENT_BEFORE.match(clause_before) and _COMPONENT_PREDICATE.match(term))


def _is_negated(kind: DamageKind, before: str, after: str) -> bool:
    """Return whether a negation before the term, or a negative answer after it, applies to it."""
    if _DIRECT_NEGATION.search(before):
        return True
    if kind is DamageKind.CATEGORY and re.match(r" (?:no|not|none|clear)\b", after):
        return False  # in "Cat N not recorded" the category is asserted
    if _NEGATIVE_ANSWER.match(after):
        return True
    if kind in (DamageKind.NON_RUNNER, DamageKind.SPARES_OR_REPAIR):
        return False  # after "no keys or" comes a further fault, not a denial
    is_middle_item = _OPEN_NEGATED_LIST.search(before) and _LIST_CONTINUATION.match(after)
    return bool(is_middle_item or _COORDINATED_NEGATION.search(before))
