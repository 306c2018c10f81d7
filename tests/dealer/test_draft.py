"""Tests of which edits reset a draft's user inputs."""

from dataclasses import replace

import pytest

from leafsim.dealer.appraisal import Appraisal
from leafsim.dealer.draft import Draft
from leafsim.services import Workspace
from tests.factories import (
    FIESTA,
)


@pytest.mark.parametrize(
    ("changes", "is_same_vehicle"),
    [
        ({"mileage": 24_300}, True),
        ({"fuel": "Petrol", "engine_size": 1.0}, True),
        ({"mileage": 61_000}, False),
        ({"mileage": None}, False),
        ({"year": 2022}, False),
        ({"transmission": "Automatic"}, False),
    ],
)
def test_update_vehicle_resets_inputs_for_different_vehicle(dealer_market, changes, is_same_vehicle):
    appraisal = Appraisal(FIESTA | {"transmission": "Manual"}, asking_price=9_000).with_adjustment("Dent", -300)
    original = Draft.from_appraisal(dealer_market, appraisal)
    vehicle = original.appraisal.vehicle | changes
    updated = original.update_vehicle(vehicle)
    assert updated.appraisal.has_user_inputs == is_same_vehicle
    assert (updated.token == original.token) == is_same_vehicle
    assert updated.restore_previous_appraisal().appraisal == replace(original.appraisal, vehicle=vehicle)


def test_update_vehicle_different_model_discards_inputs(dealer_market):
    draft = Draft.from_appraisal(dealer_market, Appraisal(FIESTA).with_adjustment("Dent", -300))
    updated = draft.update_vehicle(draft.appraisal.vehicle | {"model": "Focus"})
    assert updated.restore_previous_appraisal().appraisal.adjustments == ()


@pytest.fixture
def draft_with_plate(dealer_market):
    draft = Draft.from_appraisal(dealer_market, Appraisal(FIESTA).with_adjustment("Dent", -2_000))
    return draft.update_plate("ab19cde")


def test_update_plate_first_or_respelled_retains_inputs(draft_with_plate):
    updated = draft_with_plate.update_plate("AB19 CDE")
    assert (updated.appraisal.total_adjustment, updated.previous_appraisal) == (-2_000, None)


@pytest.mark.parametrize("plate", ["XY19 ZZZ", ""])
def test_update_plate_different_resets_restorable_inputs(draft_with_plate, plate):
    updated = draft_with_plate.update_plate(plate)
    assert (updated.appraisal.total_adjustment, updated.appraisal.plate) == (0, plate)
    assert updated.token != draft_with_plate.token
    assert updated.restore_previous_appraisal().appraisal == draft_with_plate.appraisal.with_plate(plate)


def test_update_vehicle_after_new_plate_retains_plate(draft_with_plate):
    vehicle = draft_with_plate.appraisal.vehicle | {"mileage": 90_000}
    updated = draft_with_plate.update_plate("XY19 ZZZ").update_vehicle(vehicle)
    assert updated.appraisal.plate == "XY19 ZZZ"
    assert updated.restore_previous_appraisal().appraisal.total_adjustment == -2_000


def test_update_plate_without_inputs_has_no_previous_appraisal(dealer_market):
    draft = Draft.from_appraisal(dealer_market, Appraisal(FIESTA))
    assert draft.update_plate("A1").update_plate("B2").previous_appraisal is None


def test_load_draft_restricted_to_owner(dealer_market):
    draft = Draft.from_appraisal(dealer_market, Appraisal(FIESTA, asking_price=9_000))
    Workspace("a@example.com").drafts.save_draft(draft)
    assert Workspace("a@example.com").drafts.load_draft(draft.token) == draft
    assert Workspace("b@example.com").drafts.load_draft(draft.token) is None
    assert Workspace("a@example.com").drafts.load_draft("../local") is None
