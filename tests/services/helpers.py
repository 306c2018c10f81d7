"""Helpers that save and list appraisals through a workspace."""

from leafsim.dealer.appraisal import Appraisal
from leafsim.dealer.draft import Draft
from leafsim.services import dealer_service
from leafsim.storage import appraisals
from tests.factories import FIESTA


def save_appraisal(workspace, market, plate="AB12 CDE", **vehicle_overrides):
    """Save an appraisal of FIESTA with `vehicle_overrides`, and return its draft."""
    appraisal = Appraisal(FIESTA | vehicle_overrides, terms=workspace.get_deal_terms(market)).with_plate(plate)
    return dealer_service.save_draft_appraisal(workspace, market, Draft.from_appraisal(market, appraisal))


def list_appraisals(workspace, query="", status=None):
    """Return the saved appraisals that match `query` and `status`."""
    return appraisals.search_appraisals(workspace.database, query, status).appraisals
