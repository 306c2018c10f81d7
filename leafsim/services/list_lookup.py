"""The background look-up of a whole list. Each workspace has one job, whose results are read from the daily cache."""

from collections.abc import Sequence
from datetime import date
from functools import partial

from leafsim.cache import IdentityKey
from leafsim.dealer.inventory import InventoryItem
from leafsim.dealer.mot_lists import LookupResults
from leafsim.errors import ErrorCode, LeafSimError
from leafsim.mot.bulk import BulkLookup
from leafsim.services import mot_service
from leafsim.services.workspace import Workspace
from leafsim.storage import inventory, mot_files

MAX_LOOKUPS_PER_JOB = 5_000
_JOB_CACHE_KEY = "MOT job"


def get_job(workspace: Workspace) -> BulkLookup | None:
    """Return the workspace's running or last job, or None."""
    return workspace.cache.get(_JOB_CACHE_KEY)


def start_job(workspace: Workspace, identifiers: Sequence[str]) -> BulkLookup:
    """Start looking up `identifiers` in place of any running job. Raise `LeafSimError` above MAX_LOOKUPS_PER_JOB."""
    if len(identifiers) > MAX_LOOKUPS_PER_JOB:
        raise LeafSimError(
            f"One check takes {MAX_LOOKUPS_PER_JOB:,} cars, and this list has {len(identifiers):,}. Split the list.",
            code=ErrorCode.LIMIT_EXCEEDED,
        )
    if previous_job := get_job(workspace):
        previous_job.cancel_job()
    job = BulkLookup(partial(mot_service.look_up_record, workspace), identifiers)
    workspace.cache.put(_JOB_CACHE_KEY, job)
    return job


def get_results(workspace: Workspace, list_name: str, identifiers: Sequence[str]) -> LookupResults:
    """Return today's results for `identifiers`, without a request. It is the same object until a job starts or ends."""
    job, today = get_job(workspace), date.today()
    progress = job.get_progress() if job else None

    def load_results() -> LookupResults:
        # The job's own results cover an unwritable cache, and identifiers that the DVSA rejected.
        job_results = progress.results if job and progress and job.start_date == today else {}
        results = {value: job_results.get(value) or mot_files.load_cached_result(value, today) for value in identifiers}
        return {identifier: result for identifier, result in results.items() if result}

    version = (identifiers, today, IdentityKey(job), progress and progress.is_running)
    return workspace.cache.get_or_compute(f"MOT results of {list_name}", version, load_results)


def save_filled_items(workspace: Workspace, items: list[InventoryItem]) -> None:
    """Store `items`. Raise `LeafSimError` at the first that has changed since it was read."""
    for item in items:
        inventory.update_inventory_item(workspace.database, item)
