"""Each tick of the schedule leaves a flow run in Prefect's database, even an idle one. Ticks delete the old ones."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import ArtifactFilter, FlowFilter, FlowRunFilter
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run

MOST_AT_ONCE = 50
ENDED = ["COMPLETED", "FAILED", "CANCELLED", "CRASHED"]


def expire_runs(warehouse: str, keep_days: float) -> None:
    """Delete old flow runs, but only this flow's on this warehouse, since the server may hold other people's work."""
    before = datetime.now(UTC) - timedelta(days=keep_days)
    old = FlowRunFilter.model_validate({"state": {"type": {"any_": ENDED}}, "expected_start_time": {"before_": before}})
    own = FlowFilter.model_validate({"name": {"any_": [flow_run.flow_name]}})
    with get_client(sync_client=True) as client, suppress(ObjectNotFound):
        runs = client.read_flow_runs(flow_filter=own, flow_run_filter=old)
        ids = [run.id for run in runs if run.parameters.get("warehouse") == warehouse][:MOST_AT_ONCE]
        attached = ArtifactFilter.model_validate({"flow_run_id": {"any_": ids}})
        for artifact in client.read_artifacts(artifact_filter=attached) if ids else ():
            client.delete_artifact(artifact.id)
        for each in ids:
            client.delete_flow_run(each)
