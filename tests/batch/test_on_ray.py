"""Jobs on a real Ray cluster, which has two workers until the last test kills one."""

import importlib.util
import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import ray_cluster
from PIL import Image
from support import missing, output_of, run_python, start_python
from support.models import colour_resnet, save_network

from lanewise.cli import main


@pytest.fixture(scope="module")
def cluster():
    if not importlib.util.find_spec("ray"):
        missing("Ray is not installed")
    with tempfile.TemporaryDirectory(prefix="") as folder:  # The path of a socket must be short.
        own = {
            "RAY_TMPDIR": folder,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
        }
        environment = ray_cluster.ENVIRONMENT | own
        with subprocess.Popen(
            [sys.executable, ray_cluster.__file__],
            env=os.environ | environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            address = process.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")
            yield SimpleNamespace(address=address, environment=environment, orders=process.stdin)


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch, rng):
    """Enough for five tasks, with a bad file and a name that is not UTF-8."""
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    for name in *range(100, 250), os.fsdecode(b"\xff"):
        Image.fromarray(rng.integers(0, 256, (20, 30, 3), "uint8")).save(f"photos/{name}.png")
    Path("photos/111.png").write_text("no photo")


def start(cluster, command, prelude=""):
    command = [*command, "--ray", cluster.address, "-o", "ray.jsonl"]
    code = f"{prelude}\nfrom lanewise.cli import main\nprint(main({command}))"
    return start_python(code, **cluster.environment)


def test_classify_gives_the_local_rows(cluster):
    command = ["classify", "photos", "--weights", colour_resnet(Path())]
    assert main([*command, "-o", "local.jsonl"]) == 1
    assert output_of(start(cluster, command)) == "1"
    assert Path("ray.jsonl").read_text() == Path("local.jsonl").read_text()


def test_a_wrong_address_is_refused_at_once(cluster, rng):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        closed = f"127.0.0.1:{silent.getsockname()[1]}"
        command = ["run", save_network("model.onnx", rng)[0], "photos", "-o", "ray.jsonl", "--ray"]
        code = f"""
            from lanewise.cli import main
            print([main([*{command}, x]) for x in ({closed!r}, "ray://{closed}", "local", "")])
        """
        assert run_python(code, **cluster.environment) == "[1, 1, 1, 1]"
    assert not Path("ray.jsonl").exists()


CRASHING = """
import os, sys
from lanewise.batch import inference

sys.stderr = open("stderr", "w", buffering=1)

class Crashing(inference.Inference):
    def read(self, file):
        with open("log", "a") as log:
            log.write("x")
        os._exit(1)

inference.Inference = Crashing
"""


def test_a_file_that_crashes_every_worker_ends_the_job(cluster, rng):
    command = ["run", save_network("model.onnx", rng)[0], "photos/100.png"]
    assert output_of(start(cluster, command, CRASHING)) == "1"
    assert Path("log").read_text() == "xxxx"
    assert "4 workers in turn died" in Path("stderr").read_text()


# The model's file goes once it is loaded. Workers log each file that they read, and the first to
# reach photo 240 gives its node away and waits to be killed.
WATCHED = """
import contextlib, json, os, threading, time
import ray
from lanewise.batch import inference

class Watched(inference.Inference):
    def __init__(self, *args):
        super().__init__(*args)
        os.remove("model.onnx")

    def read(self, file):
        node = ray.get_runtime_context().get_node_id()
        thread = threading.current_thread().name
        entry = [file, (os.getpid(), id(self)), thread, lw.get_num_threads()]
        with open("log", "a") as log:
            log.write(json.dumps(entry) + "\\n")
        if "240" in file:
            with contextlib.suppress(FileExistsError):
                os.symlink(node, "doomed")
                time.sleep(300)
        return super().read(file)

inference.Inference = Watched
"""


def test_a_worker_dies_and_no_row_is_lost_or_doubled(cluster, rng):
    command = ["run", save_network("model.onnx", rng)[0], "photos"]
    assert main([*command, "-o", "local.jsonl"]) == 1
    job, rows, deadline = start(cluster, command, WATCHED), Path("ray.jsonl"), time.time() + 200
    try:
        while not (os.path.islink("doomed") and rows.exists()) and job.poll() is None:
            assert time.time() < deadline
            time.sleep(0.05)
        if job.poll() is None:
            print(os.readlink("doomed"), file=cluster.orders, flush=True)
        assert output_of(job) == "1"
    finally:
        job.kill()
    assert rows.read_text() == Path("local.jsonl").read_text()

    log = map(json.loads, Path("log").read_text().splitlines())
    files, copies, names, kernel_threads = zip(*log)
    assert len(dict(copies)) == len(set(map(tuple, copies)))  # One of the job in each process.
    assert files.count("photos/240.png") == 2
    assert ({name[-2:] for name in names}, set(kernel_threads)) == ({"_0", "_1"}, {1})
