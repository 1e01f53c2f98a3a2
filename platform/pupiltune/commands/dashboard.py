import time

from pupiltune.console import say
from pupiltune.lease import holder_of
from pupiltune.watching.view import StudyView
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.places import Place, locate


def dashboard(folder: str | Place, *, port: int = 6006) -> None:
    """Serves TensorBoard on `port` and optuna-dashboard on the next, or on free ones after them, until Ctrl-C."""
    view = StudyView(locate(folder))
    from pupiltune.watching.pages import REFRESH_SECONDS, Pages

    with Pages(view) as pages:
        say(*(f"{name}: {address}" for name, address in pages.serve(port).items()))
        if (holder := holder_of(locate(folder))) and holder.seems_active and holder.dashboard:
            say(f"Ray's dashboard, on {holder.host}: {holder.dashboard}")
        say("Ctrl-C ends this, and leaves the study alone.")
        try:
            while True:
                try:
                    pages.refresh()
                except (OSError, InputError) as error:
                    say(f"{folder} cannot be read just now: {error}")
                time.sleep(REFRESH_SECONDS)
        except KeyboardInterrupt:
            return
