"""The compose file's commands, run outside Docker with loopback addresses."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import yaml
from click.testing import CliRunner

from streamrank.cli.main import commands
from streamrank.service.simulation import Town
from tests.support import flink
from tests.support.broker import ROOT, free_ports
from tests.support.programs import Server, eventually, run
from tests.support.recount import assert_same
from tests.test_simulate import recounted

DOCKER = ROOT / "docker"
SERVICES = yaml.safe_load((DOCKER / "compose.yaml").read_text())["services"]


class Stage:
    """Stands in for the containers: it swaps their names and paths for ones of this machine."""

    def __init__(self, kafka, folder):
        flags = [word.partition("=")[::2] for word in SERVICES["topic"]["command"]]
        config = dict(value.split("=") for flag, value in flags if flag == "--config")
        self._folder = folder
        self._swaps = {
            dict(flags)["--topic"]: kafka.topic(int(dict(flags)["--partitions"]), config=config),
            dict(flags)["--bootstrap-server"]: kafka.address,
            "0.0.0.0": "127.0.0.1",
            "8080": str(free_ports(1)[0]),
            "/var/lib/streamrank": str(folder / "state"),
            "/etc/streamrank.toml": str(folder / "streamrank.toml"),
            "/opt/streamrank/kernels": str(folder / "kernels"),
        }
        (folder / "kernels").mkdir()
        for name in "streamrank.toml", "entrypoint.sh":
            (folder / name).write_text(self._swapped((DOCKER / name).read_text()))

    @contextmanager
    def up(self, name, *more):
        service, log = SERVICES[name], self._folder / f"{name}.log"
        variables = {
            "PATH": f"{Path(sys.executable).parent}:{os.defpath}",
            "NUMBA_CACHE_DIR": str(self._folder / f"{name}-tmp"),
        } | service.get("environment", {})
        command = ["sh", self._folder / "entrypoint.sh", *map(self._swapped, service["command"])]
        with log.open("w") as output:
            process = subprocess.Popen([*command, *more], stderr=output, env=variables)
        try:
            yield Server(process, log)
        finally:
            process.kill()
            process.wait()

    def healthy(self):
        kind, program, *arguments = SERVICES["streamrank"]["healthcheck"]["test"]
        assert (kind, program) == ("CMD", "python")
        return run(*map(self._swapped, arguments), program=[sys.executable]).returncode == 0

    def _swapped(self, text):
        return re.sub("|".join(map(re.escape, self._swaps)), lambda old: self._swaps[old[0]], text)


def test_the_generator_and_the_server_run_as_composed(kafka, tmp_path):
    stage = Stage(kafka, tmp_path)
    assert not stage.healthy()

    with stage.up("streamrank") as server, stage.up("generator", "--events", "100") as generator:
        assert generator.process.wait(60) == 0, generator.log()
        assert server.settled(100)["events"] == 100
        assert_same(server.top(), recounted(islice(Town().votes(), 100)), slice(10))
        assert server.request("/v1/boards/cautious/top?category=tea")[1]["rows"]
        assert server.post({"item": "kettle", "rating": 5})[0] == 403
        assert server.request("/v1/alive")[0] == 200
        eventually(stage.healthy)
        server.stop()

    assert all(json.loads(line) for line in server.log().splitlines())
    assert run("audit", "--state", tmp_path / "state").returncode == 0


def test_ports_are_published_on_loopback_only():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert {port.partition(":")[0] for port in ports} == {"127.0.0.1"}


def test_the_broker_is_the_version_that_the_tests_run():
    pom = (ROOT / "tests" / "support" / "pom.xml").read_text()
    version = re.search(r"kafka_2.13</artifactId><version>(.*?)<", pom)[1]
    assert SERVICES["kafka"]["image"] == f"apache/kafka:{version}"


def test_flink_and_its_connector_are_the_versions_that_the_tests_run():
    recipe = (DOCKER / "flink.Dockerfile").read_text()
    version = re.search(r"kafka</artifactId><version>(.*?)<", flink.POM.read_text())[1]
    assert f"FROM flink:{flink.VERSION}-" in recipe
    assert f"flink-sql-connector-kafka:{version}\n" in recipe


def test_the_replica_and_its_topic_are_what_the_composed_job_asks_for():
    job = [word.replace("/etc", str(DOCKER)) for word in SERVICES["job"]["command"]]
    advice = CliRunner().invoke(commands, job, catch_exceptions=False).stderr
    replica = SERVICES["replica"]["command"]
    assert f"streamrank {' '.join(replica[: replica.index('--host')])}\n" in advice
    topic = SERVICES["totals-topic"]["command"]
    assert {"--topic=totals", "--config=cleanup.policy=compact"} <= set(topic)


def test_the_job_is_submitted_once_and_from_its_newest_checkpoint(tmp_path):
    def submit(listed="No running jobs.", reply="Job ID: 1"):
        for name, text in ("flink", listed), ("sql-client.sh", f"$* {reply}"):
            (tmp_path / name).write_text(f'#!/bin/sh\necho "{text}"')
            (tmp_path / name).chmod(0o755)
        script = (DOCKER / "submit.sh").read_text().replace("/var/lib/flink", str(tmp_path))
        done = run("-c", script, program=["sh"], env={"PATH": f"{tmp_path}:{os.defpath}"})
        return done.returncode, done.stdout.partition("-f ")[0].strip()

    assert submit() == (0, "")
    assert submit(reply="[ERROR]")[0] == 1
    for time, name in enumerate(["b/chk-9", "a/chk-1"]):
        (newest := tmp_path / name / "_metadata").parent.mkdir(parents=True)
        newest.touch()
        os.utime(newest, (time, time))
    assert submit() == (0, f"-Dexecution.state-recovery.path={newest}")
    assert submit(listed="1 : streamrank-totals (RUNNING)") == (0, "")
