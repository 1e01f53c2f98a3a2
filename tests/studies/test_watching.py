"""A live search, seen in a browser and a terminal, and then stopped with Ctrl-C."""

import os
import re
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import sync_playwright

import pupiltune
from analysis.reading import CHROMIUM, OFFLINE
from faults.victim import environment_for, until
from pupiltune_trainables.run_folder import RunFolder
from tiny import TINY, command

pytestmark = pytest.mark.slow
SEARCH = TINY | {
    "method": {"name": "journaled:Settings", "lambda": 0.5},
    "search": {"space": {"optimizer.lr": {"low": 1e-3, "high": 0.1, "log": True}}, "baseline": None},
    "train.steps": 40,
}
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass
class Live:
    search: psutil.Popen
    folder: Path
    addresses: dict

    def records(self):
        return [RunFolder(file.parent).record() for file in self.folder.glob("out/runs/*/run.json")]


@pytest.fixture(scope="module")
def live(videos, tmp_path_factory):
    """Held in its second trial."""
    folder = tmp_path_factory.mktemp("live")
    (folder / "study.yaml").write_text("study: {title: '[bold]<b>Eyes</b>'}")
    (folder / "slow").touch()
    words = command("search", folder / "study.yaml", "--data", videos, "--out", folder / "out", values=SEARCH)
    environment = os.environ | environment_for(folder) | {"SLURM_CPUS_ON_NODE": "1"}
    with (folder / "log").open("w") as log, (folder / "pages").open("w") as pages_log:
        live = Live(psutil.Popen(words, stdout=log, stderr=subprocess.STDOUT, env=environment), folder, {})
        until(lambda: live.search.poll() is not None or (folder / "out/study.json").exists(), "it has begun")
        pages = psutil.Popen(command("dashboard", folder / "out", "--port", "0"), stdout=pages_log)
    try:
        until(
            lambda: live.search.poll() or sum(bool(r.history) for r in live.records()) > 1,
            "a trial has ended",
        )
        (folder / "hold").touch()
        until(lambda: "Ctrl-C" in (folder / "pages").read_text(), "the pages are served")
        live.addresses = dict(re.findall(r"(\w+): (http://\S+)", (folder / "pages").read_text()))
        assert {end.laddr.ip for end in pages.net_connections()} == {"127.0.0.1"}
        yield live
        pages.send_signal(signal.SIGTERM)
        assert pages.wait(60) == 0
    finally:
        for process in (live.search, pages):
            if process.poll() is None:
                process.kill()


def test_status_shows_the_run_under_way(live, capsys, monkeypatch):
    monkeypatch.setattr("pupiltune.console.console.width", 200)
    result = pupiltune.status(live.folder / "out")
    assert (result.state, result.runs) == ("running", {"complete": 1, "running": 1})
    shown = capsys.readouterr().out
    assert f"[bold]<b>Eyes</b>: running (process {live.search.pid} on" in shown
    (running,) = [record for record in live.records() if record.status == "interrupted"]
    assert re.search(rf"trial 1 +{running.step}/40 +\S+ +0.5 +\S+ +{running.score:.4f} +iris \d", shown)


def test_rays_dashboard_is_named_and_opens_with_its_token(live):
    address, file = re.search(
        r"dashboard: (\S+) \(its token is in (\S+)\)", (live.folder / "log").read_text()
    ).groups()
    with pytest.raises(urllib.error.HTTPError, match="401"):
        direct.open(f"{address}/api/v0/actors")
    token = {"Authorization": f"Bearer {Path(file).read_text()}"}
    assert b"ALIVE" in direct.open(urllib.request.Request(f"{address}/api/v0/actors", headers=token)).read()


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium")
def test_a_browser_shows_both_dashboards_and_follows_the_study(live):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE).new_page()
        page.set_default_timeout(120_000)
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        board = live.addresses["TensorBoard"]

        def tags():
            return page.request.get(f"{board}/data/plugin/scalars/tags").json()

        until(
            lambda: len(runs := tags()) == 2 and all("validation/dice" in run for run in runs.values()),
            "two runs",
        )
        run = next(name for name in tags() if "trial 0" in name)
        assert {"loss/consistency", "schedule/lambda", "class dice/pupil", "speed/steps per second"} < set(
            tags()[run]
        )
        first = next(record for record in live.records() if record.status == "complete")

        def plotted():
            query = {"run": run, "tag": "validation/dice"}
            return [
                value
                for *_, value in page.request.get(f"{board}/data/plugin/scalars/scalars", params=query).json()
            ]

        until(lambda: plotted() == pytest.approx([at.score for at in first.history]), "all of it is plotted")
        page.goto(f"{board}/?tagFilter=median|lambda#timeseries")
        page.wait_for_selector("scalar-card line-chart")
        page.wait_for_function("[...document.querySelectorAll('image-card img')].some(i => i.naturalWidth)")
        page.goto(f"{live.addresses['Optuna']}/dashboard/studies/0/trials")
        page.wait_for_selector("text=Running")
        assert f"{first.score}"[:6] in page.inner_text("body")
        assert page.request.delete(f"{live.addresses['Optuna']}/api/studies/0").status == 405
        assert [url for url in requests if not url.startswith(("http://127.0.0.1:", "data:", "blob:"))] == []


def test_the_pages_answer_neither_another_site_nor_another_user(live):
    for address in (live.addresses["TensorBoard"], live.addresses["Optuna"]):
        assert direct.open(address).status == 200
        with pytest.raises(urllib.error.HTTPError, match="403"):
            direct.open(urllib.request.Request(address, headers={"Host": "site.example"}))
        if sys.platform == "linux" and os.geteuid() == 0:
            port, request = address.rpartition(":")[2], r"GET / HTTP/1.0\nHost: localhost\n\n"
            ask = f"exec 3<>/dev/tcp/127.0.0.1/{port}; printf '{request}' >&3; head -1 <&3"
            answers = [
                subprocess.run(["bash", "-c", ask], user=user, cwd="/", capture_output=True)
                for user in (0, 65534)
            ]
            assert [answer.stdout[:4] for answer in answers] == [b"HTTP", b""]


def test_ctrl_c_ends_even_a_study_whose_worker_hangs(live):
    processes = live.search.children(recursive=True)
    live.search.send_signal(signal.SIGINT)
    assert live.search.wait(120) == 130
    assert (live.folder / "log").read_text().endswith("Stopped. Run the same command again to go on.\n")
    _, alive = psutil.wait_procs(processes, timeout=20)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
    result = pupiltune.status(live.folder / "out")
    assert (result.state, result.runs) == ("stopped", {"complete": 1, "interrupted": 1})
