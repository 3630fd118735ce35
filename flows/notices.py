"""Tell someone when an unattended study starts to fail, and when it works again."""

from pathlib import Path

from prefect import get_run_logger
from prefect.blocks.core import Block
from prefect.variables import Variable

from phosflow.tasks.core.summary import Summary
from phosflow.tasks.planning.plan import content_id
from phosflow.tasks.running.update import notice_blocks


def notify(warehouse: Path, summaries: list[Summary], deployment: str) -> None:
    """What was last sent is kept on Prefect's server. A notice that cannot be sent is tried again the next time."""
    addressees = notice_blocks(warehouse, summaries)
    for summary in summaries:
        if summary.study not in addressees or any(each.status == "waiting" for each in summary.outcomes):
            continue
        name, block = addressees[summary.study]
        key = f"phosflow_{content_id(str(warehouse), name, deployment)}"
        failure = summary.errors and content_id(summary.errors)
        if (failure or "") == Variable.get(key, default=""):
            continue
        subject = f"phosflow: {name} {'has failed' if failure else 'works again'}"
        try:
            Block.load(block).notify("\n".join([subject, *summary.errors]), subject)  # type: ignore[union-attr]
        except Exception as error:
            # The error's own text may hold the address, and with it a token.
            get_run_logger().error(
                "The notification block %s could not send its message (%s).", block, type(error).__name__
            )
        else:
            Variable.set(key, failure or "", overwrite=True)
