"""optuna-dashboard and TensorBoard, kept up with a study's folder. Nothing is written there."""

import logging
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import optuna_dashboard
from tensorboard import assets, program
from tensorboard.plugins.core.core_plugin import CorePluginLoader
from tensorboard.plugins.image.images_plugin import ImagesPlugin
from tensorboard.plugins.metrics.metrics_plugin import MetricsPlugin
from tensorboard.plugins.scalar.scalars_plugin import ScalarsPlugin

from pupiltune.watching.events import EventFiles
from pupiltune.watching.server import serving
from pupiltune.watching.trials import Trials
from pupiltune.watching.view import StudyView

REFRESH_SECONDS = 3


class Pages(ExitStack):
    def __init__(self, view: StudyView) -> None:
        super().__init__()
        self._view, self._trials = view, Trials()
        self._logs = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="pupiltune-")))
        self._events = EventFiles(self._logs)
        self._optuna = optuna_dashboard.wsgi(self._trials.storage(view))

    def serve(self, port: int) -> dict[str, str]:
        """Returns each page's address."""
        tensorboard = self.enter_context(serving(_tensorboard(self._logs), port))
        trials = self.enter_context(serving(self._read_only_optuna, port and port + 1))
        return {"TensorBoard": tensorboard, "Optuna": trials}

    def _read_only_optuna(self, request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        """A note or a change would seem to be kept, and be gone at the next refresh."""
        if request["REQUEST_METHOD"] == "GET":
            return self._optuna(request, respond)
        respond("405 Method Not Allowed", [("Content-Type", "application/json")])
        return [b'{"reason": "This page only shows the study, and stores nothing."}']

    def refresh(self) -> None:
        self._view.refresh()
        # Optuna never changes a trial that has ended, but a failed run can be resumed.
        self._optuna = optuna_dashboard.wsgi(self._trials.storage(self._view))
        for run in reversed(self._view.runs):
            self._events.update(run)


def _tensorboard(logs: Path) -> WSGIApplication:
    logging.getLogger("tensorboard").setLevel(logging.ERROR)
    board = program.TensorBoard(
        [CorePluginLoader(), MetricsPlugin, ScalarsPlugin, ImagesPlugin],
        assets.get_default_assets_zip_provider(),
        server_class=lambda app, flags: app,
    )
    # Its faster loader is a second server, which any user of the machine could ask.
    board.configure(logdir=str(logs), load_fast="false", reload_interval=REFRESH_SECONDS)
    return board._make_server()
