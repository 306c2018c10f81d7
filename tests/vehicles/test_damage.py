"""Tests of the damage-remark parser."""

import pytest

from leafsim.vehicles.damage import NO_DAMAGE, DamageKind, DamageStatus, parse_damage

DAMAGED = {
    DamageKind.CATEGORY: [
        "Category A", "cat-u", "CAT\u00a0X", "Cat. C repaired", "CatN", "Not Cat S, Cat N", "No finance, Cat S",
        "No service history Cat D", "Cat N no structural damage", "Cat S - no keys", "PX to clear Cat N",
        "Never stolen but Cat S", "Category 'S'", "Taken in PX is Cat N", "Not stolen, Cat S or N",
    ],
    DamageKind.WRITE_OFF: ["Previously written off", "Total loss 2021", "Write-off: yes", "£4,995 write off", "VCAR"],
    DamageKind.SALVAGE: ["SALVAGE", "Rebuilt title", "No V5, salvage"],
    DamageKind.SPARES_OR_REPAIR: ["spares/repairs", "No MOT, spares or repair", "Spares & repairs", "Parts only"],
    DamageKind.NON_RUNNER: [
        "No keys/non runner", "Won’t start", "Turns over but does not start", "Engine seized", "Not running",
        "Write-off: no. Non-runner.", "Alloy wheels non runner", "No MOT and non-starter",
    ],
    DamageKind.STRUCTURAL: ["Structurally damaged", "Chassis bent", "Airbags deployed", "Damage to the chassis"],
    DamageKind.FLOOD: ["Possible flood damage", "Water damaged", "Has been in a flood", "Dents; flood"],
    DamageKind.FIRE: ["Fire-damaged", "Burnt out", "Engine bay fire", "No flood damage, fire damage to rear"],
    DamageKind.GRADE_U: ["NAMA grade U", "Grade: U"],
}  # fmt: skip
NOT_REPORTED = [
    "", "Has never been stolen or written off", "Never stolen, written off or clocked", "no cats or dogs",
    "Not a Cat S or Cat N", "Not Cat C/D/S/N", "No flood, fire or structural damage", "No signs of flood damage",
    "Hasn't been written off", "Never been an insurance write-off", "Total loss? None", "Write-off check: clear",
    "Free from accident damage", "Non-structural damage", "Structurally sound", "£75 balance written off",
    "Deposit of £1,200 was written off", "Write off remaining balance", "Part exchange was a Cat S",
    "Customer's previous car was written off", "Took a Cat N in part exchange", "Clutch burnt out",
    "Air con not running", "Tax category B", "2.2 D-CAT S 5dr", "2.0 TDI cat S line", "New cat, a good runner",
    "Fire extinguisher", "Cat 1 alarm", "4Runner", "No starting issues", "No start/stop", "Minor damage to bumper",
    "Not recorded as stolen, scrapped or written off", "Salvage: No Stolen: No",
]  # fmt: skip


@pytest.mark.parametrize(("kind", "text"), [(kind, text) for kind, texts in DAMAGED.items() for text in texts])
def test_parse_damage_reported(kind, text):
    finding = parse_damage(text, is_remark=True)
    assert (finding.status, finding.kind) == (DamageStatus.DAMAGED, kind)


@pytest.mark.parametrize("text", NOT_REPORTED)
def test_parse_damage_negated_or_other_subject(text):
    assert parse_damage(text, is_remark=True) == NO_DAMAGE


@pytest.mark.parametrize(
    "text", ["Accident damage", "Write-off status unknown", "Cannot confirm it is not a write-off", "Stolen recovered"]
)
def test_parse_damage_unknown(text):
    assert parse_damage(text).status is DamageStatus.UNKNOWN


def test_parse_damage_trigger_is_the_asserted_term():
    assert parse_damage("Two keys. Not Cat S (CATEGORY N)").trigger == "CATEGORY N"


def test_parse_damage_keyword_outside_remarks():
    assert parse_damage("Fire") == NO_DAMAGE


@pytest.mark.parametrize(
    "text",
    [
        "Breaker only", "Needs new engine", "Snapped cambelt", "Timing chain snapped", "Turns over but won't fire",
        "Flood affected", "Rolled", "Roll-over damage", "Chassis leg bent", "Chassis is badly corroded", "Airbags out",
        "Beyond economic repair", "No drive", "Gearbox gone", "Does not move under own power", "Repaired, S category",
        "Cooper S Cat N",
    ],
)  # fmt: skip
def test_parse_damage_trade_wordings(text):
    assert parse_damage(text, is_remark=True).status is DamageStatus.DAMAGED


@pytest.mark.parametrize(
    "text",
    [
        "Finance written off", "Owner cannot drive anymore", "You won't drive a better one", "Rolled arches",
        "Does not need a new engine", "New engine fitted", "Needs new engine mount", "No drive belt noise",
        "Cooper S cat",
    ],
)  # fmt: skip
def test_parse_damage_other_subjects(text):
    assert parse_damage(text, is_remark=True) == NO_DAMAGE
