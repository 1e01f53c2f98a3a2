"""Data and results in a bucket, on a real S3-compatible server: SeaweedFS's `weed`."""

import contextlib
import json
import shutil
import socket
import subprocess
import threading
from unittest import mock

import pytest
from pyarrow import fs
from safetensors.torch import load, load_file

import pupiltune
from faults.victim import until
from pupiltune.lease import Lease
from pupiltune_spaces import places
from pupiltune_spaces.errors import StorageError
from pupiltune_spaces.files import write_text
from pupiltune_spaces.places import locate
from tiny import TINY, cli, same_weights

pytestmark = pytest.mark.slow


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module")
def s3(tmp_path_factory, videos):
    """A client of its own, for the bucket `eyes`, which holds the videos."""
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS's weed")
    folder, keys = tmp_path_factory.mktemp("s3"), {"accessKey": "key", "secretKey": "secret"}
    (folder / "users.json").write_text(
        json.dumps({"identities": [{"name": "lab", "credentials": [keys], "actions": ["Admin"]}]})
    )
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    options = [
        "-dir=.",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
        "-s3.port.iceberg=0",
    ]
    options += ["-master.volumeSizeLimitMB=64", "-volume.max=20", "-s3", "-s3.config=users.json"]
    words = ["weed", "server", *options, *(f"-{name}={port}" for name, port in ports.items())]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    with (
        subprocess.Popen(words, cwd=folder, stderr=subprocess.DEVNULL) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ENDPOINT_URL", endpoint)
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        patch.setenv("AWS_ACCESS_KEY_ID", "key")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
        client = fs.S3FileSystem(endpoint_override=endpoint, allow_bucket_creation=True)

        def is_filled():
            with contextlib.suppress(OSError):
                client.create_dir("eyes")
                fs.copy_files(str(videos), "eyes/the frames", destination_filesystem=client)
                return True

        try:
            until(is_filled, "the server takes files", seconds=120, pause=0.5)
            yield client
        finally:
            server.kill()
            places._store.cache_clear()


def test_a_search_in_a_bucket_equals_one_on_a_disk(s3, videos, tmp_path, ray_cluster_with_keys):
    values = TINY | {"search.trials": 1, "search.top": 1, "study.seeds": 1, "search.baseline": None}
    there = pupiltune.search(
        "supervised", data="s3://eyes/the frames/", out="s3://eyes/search", overrides=values
    )
    here = pupiltune.search("supervised", data=videos, out=tmp_path / "search", overrides=values)
    assert there.scores.equals(here.scores)
    stored = {
        at.path.removeprefix("eyes/")
        for at in s3.get_file_info(fs.FileSelector("eyes/search", recursive=True))
    }
    assert stored == {str(path.relative_to(tmp_path)) for path in (tmp_path / "search").rglob("*")}
    assert pupiltune.status("s3://eyes/search").state == "finished"
    assert pupiltune.compare("s3://eyes/search", tmp_path / "search").difference == 0
    assert pupiltune.evaluate("s3://eyes/search").equals(pupiltune.evaluate(tmp_path / "search"))
    again = pupiltune.train(there.best_config, out="s3://eyes/again")
    assert same_weights(load(again.weights.read_bytes()), load_file(here.weights))


@pytest.fixture
def ray_cluster_with_keys(s3, request):
    request.getfixturevalue("ray_cluster")


def test_the_copy_of_the_data_follows_the_bucket(s3, videos):
    def counts():
        return pupiltune.data_check("s3://eyes/changing")["splits"]["test"]["labeled"]

    fs.copy_files(str(videos), "eyes/changing", destination_filesystem=s3)
    assert counts() == 8
    for part in ("images", "labels"):
        s3.delete_file(f"eyes/changing/test/{part}/video09_0000.png")
    assert counts() == 7
    with s3.open_output_stream("eyes/changing/test/labels/video09_0001.png") as file:
        file.write(b"no picture")
    with pytest.raises(pupiltune.InputError, match=r"video09_0001\.png"):
        counts()


def test_a_file_that_is_being_replaced_is_read_whole(s3):
    path, texts = locate("s3://eyes/live.json"), [str(size) * size for size in range(1, 30)]
    write_text(path, texts[0])
    (writer := threading.Thread(target=lambda: [write_text(path, text) for text in texts])).start()
    while writer.is_alive():
        assert path.read_bytes().decode() in texts


def test_a_bucket_that_falls_silent_for_a_while_is_waited_for(s3, monkeypatch):
    write_text(path := locate("s3://eyes/patient.txt"), "here")
    store = mock.Mock(side_effect=[OSError("AWS Error NETWORK_CONNECTION")] * 2 + [s3])
    monkeypatch.setattr(places, "_store", store)
    monkeypatch.setattr(places, "_PAUSES", (0, 0))
    assert path.read_bytes() == b"here"
    store.side_effect = OSError("AWS Error NETWORK_CONNECTION")
    with pytest.raises(StorageError, match=r"s3://eyes/patient\.txt: AWS Error"):
        path.read_bytes()


def test_mistakes_name_their_cause(s3, videos):
    with pytest.raises(pupiltune.InputError, match="s3://eyes/nothing holds no files"):
        pupiltune.data_check("s3://eyes/nothing")
    with Lease(locate("s3://eyes/busy")), pytest.raises(pupiltune.InputError, match="Another pupiltune"):
        pupiltune.train("supervised", data=videos, out="s3://eyes/busy", overrides=TINY)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
        refused = cli("data", "check", "s3://eyes/the frames")
    assert refused.returncode == 2
    assert "AWS_" in refused.stderr
