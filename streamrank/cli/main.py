"""The `streamrank` program. Results go to standard output, and all else to standard error."""

import gc
import logging
import os
import sys

import click

from streamrank.cli import choosing, demo, files, flink, moderate, record, serving, simulate, top
from streamrank.cli.terminal import Notices
from streamrank.errors import StreamrankError
from streamrank_consumers.errors import SourceError


@click.group(
    commands=[
        demo.demo,
        files.replay,
        files.explain,
        choosing.compare,
        choosing.evaluate,
        serving.serve,
        serving.audit,
        flink.flink,
        moderate.moderate,
        files.publish,
        record.record,
        simulate.simulate,
        top.top,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="streamrank")
def commands() -> None:
    """An exact, live leaderboard from a Kafka topic or a log of ratings."""


def main() -> None:
    logging.basicConfig(handlers=[Notices()], format="%(message)s")
    logging.getLogger("streamrank").setLevel(logging.INFO)
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # Ten lines a second in an outage.
    _tune_interpreter()
    try:
        commands(prog_name="streamrank")
    except (StreamrankError, SourceError) as error:
        logging.getLogger("streamrank").error("streamrank: %s", error, extra={"event": "failed"})
        sys.exit(1)
    finally:
        gc.freeze()  # Spares a last, slow collection at exit.


def _tune_interpreter() -> None:
    """Settings that a library must leave alone, but that suit a process of our own."""
    sys.setswitchinterval(0.0002)  # The writer thread needs the GIL for a moment between kernels.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Unused, its threads spin at start-up.
    gc.set_threshold(100_000)  # A batch is many short-lived objects, and no cycles.
