"""Tests of the appraisal's inputs."""

from leafsim.dealer.appraisal import Adjustment, Appraisal
from leafsim.dealer.offer import PLUS_VAT
from tests.factories import (
    FIESTA,
)


def test_with_adjustment_ignores_duplicate():
    appraisal = Appraisal(FIESTA).with_adjustment("Dent", -300)
    assert appraisal.with_adjustment(" Dent ", -300) == appraisal


def test_drop_adjustment_is_idempotent():
    dent = Adjustment("Dent", -300)
    appraisal = Appraisal(FIESTA).with_adjustment(*dent).with_adjustment("Tyre", -80)
    assert appraisal.drop_adjustment(dent).drop_adjustment(dent).total_adjustment == -80


def test_appraisal_condition_and_overrides_reset_with_the_vehicle():
    appraisal = (
        Appraisal(FIESTA, preparation_cost_override=2_000, vat_treatment_override=PLUS_VAT)
        .with_condition("Below", -750)
        .with_condition("Average", -250)
    )
    assert (appraisal.total_adjustment, appraisal.effective_terms.preparation_cost) == (-250, 2_000)
    assert appraisal.drop_adjustment(appraisal.adjustments[0]).condition == ""
    assert appraisal.with_plate("x1").reset_for_vehicle(FIESTA) == Appraisal(FIESTA)
