"""Ordering of background jobs."""

import threading

from leafsim.errors import ErrorCode, LeafSimError
from leafsim.services import DemoWorkspace
from leafsim.services.job_queue import JOB_QUEUE, TaskResult
from tests.assertions import raises_code


def test_job_queue_runs_jobs_in_order_and_continues_after_failure():
    start_event, run_order = threading.Event(), []

    def create_task(index):
        def run_task(progress):
            start_event.wait(30)
            run_order.append(index)
            if index == 2:
                raise LeafSimError("Too few cars.")
            return TaskResult(str(index), [])

        return run_task

    workspaces = [DemoWorkspace() for _ in range(6)]
    jobs = [workspace.submit_job("Learning", create_task(index)) for index, workspace in enumerate(workspaces)]
    assert [JOB_QUEUE.count_jobs_ahead(job) for job in jobs] == list(range(6))
    with raises_code(ErrorCode.JOB_IN_PROGRESS):
        workspaces[0].submit_job("Learning again", create_task(9))
    start_event.set()
    assert jobs[-1].finished_event.wait(30) and run_order == list(range(6))
    assert [job.error_message for job in jobs] == ["", "", "Too few cars.", "", "", ""]
