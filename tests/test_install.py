"""Installed outside the checkout, streamrank does its main job."""

import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support.broker import ROOT
from tests.support.programs import board, events_in, run, serving
from tests.support.recount import assert_same, recount


def call(*command, **options):
    subprocess.run(command, check=True, **options)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A git repository of the working tree, so that uncommitted changes are tested too."""
    folder = tmp_path_factory.mktemp("source")
    for name in "streamrank", "consumers":
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "README.md":
        shutil.copy(ROOT / name, folder)
    author = "-c", "user.name=tests", "-c", "user.email=tests@example.invalid"
    for step in ["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Copy"]:
        call("git", *step, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    call(sys.executable, "-m", "venv", folder)
    return folder / "bin"


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_copy_ranks_a_file_and_a_topic(way, source, environment, kafka, tmp_path):
    requirement = f"git+{source.as_uri()}"
    if way == "wheel":
        call(sys.executable, "-m", "build", "--outdir", tmp_path, source)  # By way of the sdist.
        [requirement] = tmp_path.glob("*.whl")
        tops = {name.split("/")[0] for name in zipfile.ZipFile(requirement).namelist()}
        assert {top for top in tops if "-info" not in top} == {"streamrank", "streamrank_consumers"}
    call(environment / "pip", "uninstall", "-qy", "streamrank")
    call(environment / "pip", "install", "-q", "--no-compile", requirement)

    program, log = [environment / "streamrank"], ROOT / "examples" / "ratings.csv"
    events = events_in(log, "product_id", "stars", "user_id", "timestamp")
    assert_same(board("replay", log, program=program, cwd=tmp_path), recount(events, (1, 5)))
    kit = f"from streamrank.testing import replay; replay({str(log)!r}).assert_top(['kettle'])"
    call(environment / "python", "-c", kit, cwd=tmp_path)  # There is no pytest here.
    topic = kafka.topic()
    run("publish", log, "--kafka", kafka.address, "--topic", topic, program=program, check=True)
    with serving(kafka, topic, program=program) as server:
        server.settled(len(events))
        assert_same(server.top(), recount(events, (1, 5)))
