"""The command line: each command is a thin call of the function of the same name."""

import atexit
import gc
import signal
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import App, CycloptsError, Parameter

import pupiltune
from pupiltune.stopping import Terminated, interrupt

app = App(
    name="pupiltune",
    help="Search, ablate and train semi-supervised models for eye surgery and medical imaging.",
    default_parameter=Parameter(negative=()),
    result_action="return_none",
    suppress_keyboard_interrupt=False,
)
data_app = App(name="data", help="Look at a data folder.")
app.command(data_app)
review_app = App(name="review", help="Have people rate models' and doctors' boxes, blind.")
app.command(review_app)

Setting = Annotated[str, Parameter(name="key=value", help="Settings that override the file's.")]
Data = Annotated[str | None, Parameter(help="The data folder: a path, or s3://BUCKET/FOLDER.")]
Out = Annotated[
    str, Parameter(help="Where results go: a path, or s3://BUCKET/FOLDER. The same folder again resumes.")
]
Address = Annotated[str | None, Parameter(help="A Ray cluster to run on, in place of this machine.")]
Json = Annotated[bool, Parameter(help="Print JSON alone.")]
Names = Annotated[str | None, Parameter(help="A detector's class numbers, as in 0=iris,1=pupil.")]
Shareable = Annotated[bool, Parameter(help="Also write a report without patients' images and file names.")]


@app.command
def demo(*, out: Out = "pupiltune-demo") -> None:
    """Run the whole job on generated frames, offline."""
    pupiltune.demo(out=out)


@app.command
def search(
    study: str,
    /,
    *settings: Setting,
    data: Data = None,
    out: Out,
    address: Address = None,
    shareable: Shareable = False,
) -> None:
    """Find good settings, and compare them with a tuned supervised baseline. STUDY is a file or a preset."""
    pupiltune.search(study, data=data, out=out, overrides=settings, address=address, shareable=shareable)


@app.command
def ablate(
    study: str,
    /,
    *settings: Setting,
    data: Data = None,
    out: Out,
    base: Annotated[list[str] | None, Parameter(help="A search's best.yaml, or its folder.")] = None,
    dry_run: Annotated[bool, Parameter(help="List the runs and estimate their time.")] = False,
    address: Address = None,
    shareable: Shareable = False,
) -> None:
    """Train the rows of ablation tables over several seeds, and test their differences."""
    pupiltune.ablate(
        study,
        data=data,
        out=out,
        base=base or (),
        overrides=settings,
        dry_run=dry_run,
        address=address,
        shareable=shareable,
    )


@app.command
def train(config: str, /, *settings: Setting, data: Data = None, out: Out, address: Address = None) -> None:
    """Train one config, and score the test split. CONFIG is a file or a preset."""
    pupiltune.train(config, data=data, out=out, overrides=settings, address=address)


@app.command
def fetch(study: str, /, *settings: Setting, data: Data = None) -> None:
    """Put a study's pretrained weights and packed data into the cache, for machines without internet."""
    pupiltune.fetch(study, data=data, overrides=settings)


@app.command
def presets(name: str | None = None, /) -> None:
    """List the presets, or print one to edit."""
    print(pupiltune.presets(name), end="")


@data_app.command
def check(
    folder: str,
    /,
    *settings: Setting,
    json: Json = False,
    sheet: Annotated[Path | None, Parameter(help="Where to write the contact sheet.")] = None,
) -> None:
    """Show what was found in a data folder, and what is wrong."""
    pupiltune.data_check(folder, overrides=settings, as_json=json, sheet=sheet)


@app.command
def status(folder: str, /) -> None:
    """Show where a study or a run stands."""
    pupiltune.status(folder)


@app.command
def dashboard(
    folder: str,
    /,
    *,
    port: Annotated[int, Parameter(help="TensorBoard's port. Optuna's is the next.")] = 6006,
) -> None:
    """Serve TensorBoard and optuna-dashboard on loopback, for a running or finished study."""
    pupiltune.dashboard(folder, port=port)


@app.command
def report(folder: str, /, *, shareable: Shareable = False) -> None:
    """Rebuild a study's report and tables, also while it runs."""
    print(pupiltune.report(folder, shareable=shareable))


@app.command
def evaluate(
    run: str,
    /,
    *settings: Setting,
    data: Data = None,
    out: Annotated[str | None, Parameter(help="A .csv or .parquet file for the scores.")] = None,
) -> None:
    """Score a run, or a search's winner, on the test frames of a data folder."""
    pupiltune.evaluate(run, data=data, out=out, overrides=settings)


@app.command
def predict(
    run: str,
    input: str,
    /,
    *settings: Setting,
    out: Annotated[str, Parameter(help="A folder. For one video or image, also a .mp4 or .png file.")],
    side_by_side: Annotated[bool, Parameter(help="Show the original beside the overlay.")] = False,
    masks: Annotated[bool, Parameter(help="Write a mask for each frame of a video too.")] = False,
    coco: Annotated[bool, Parameter(help="Write a COCO file for the images, to correct by hand.")] = False,
    exact: Annotated[bool, Parameter(help="Run videos in torch, and not in 8-bit integers.")] = False,
) -> None:
    """Use a run, or a search's winner, on an image, a video or a folder of them."""
    pupiltune.predict(
        run,
        input,
        out=out,
        side_by_side=side_by_side,
        masks=masks,
        coco=coco,
        exact=exact,
        overrides=settings,
    )


@app.command
def export(run: str, /, *settings: Setting, out: Annotated[str, Parameter(help="A .onnx file.")]) -> None:
    """Write a run, or a search's winner, as ONNX, with a model card."""
    pupiltune.export(run, out=out, overrides=settings)


@app.command
def suggest(
    run: str,
    /,
    *settings: Setting,
    data: Data = None,
    frames: Annotated[int, Parameter(alias="-n", help="How many to pick.")] = 20,
    out: Annotated[str, Parameter(help="A folder for the frames and their outlines.")],
) -> None:
    """Pick the unlabelled frames that are most worth labelling next."""
    pupiltune.suggest(run, data=data, frames=frames, out=out, overrides=settings)


@app.command
def score(
    predictions: str,
    labels: str,
    /,
    *settings: Setting,
    out: Annotated[str | None, Parameter(help="A .csv or .parquet file for the scores.")] = None,
    names: Names = None,
) -> None:
    """Score any tool's masks, boxes (COCO results, YOLO text) or class probabilities (CSV) against labels."""
    pupiltune.score(predictions, labels, out=out, names=names, overrides=settings)


@review_app.command(name="write")
def review_write(
    data: str,
    /,
    *settings: Setting,
    out: Annotated[str, Parameter(help="A new folder for the sheet and its key.")],
    model: Annotated[
        list[str] | None, Parameter(help="NAME=PATH: a run, or a detector's predictions.")
    ] = None,
    doctor: Annotated[list[str] | None, Parameter(help="NAME=PATH: a doctor's boxes, in any format.")] = None,
    images: Annotated[int | None, Parameter(help="The most test images to show.")] = None,
    names: Names = None,
) -> None:
    """Write a blinded, shuffled sheet of each reader's boxes on the test images of DATA."""
    readers = {"models": _by_name(model or []), "doctors": _by_name(doctor or [])}
    pupiltune.review_write(data, out=out, images=images, names=names, overrides=settings, **readers)


def _by_name(readers: list[str]) -> dict[str, str]:
    pairs = dict(reader.partition("=")[::2] for reader in readers)
    if len(pairs) < len(readers) or not all(name and path for name, path in pairs.items()):
        raise pupiltune.InputError(
            f"Each reader must be NAME=PATH, with a name of its own: {', '.join(readers)}."
        )
    return pairs


@review_app.command(name="read")
def review_read(review: str, /, *ratings: str) -> None:
    """Tabulate the filled-in RATINGS, a CSV file for each rater, by model and doctor."""
    pupiltune.review_read(review, ratings)


@app.command
def compare(
    a: str,
    b: str,
    /,
    *,
    json: Json = False,
    split: Annotated[str | None, Parameter(help="The split to compare; by default the test split.")] = None,
    per_volume: Annotated[
        bool | None, Parameter(help="Pool Dice over volumes.", negative="--per-image")
    ] = None,
) -> None:
    """Test whether A's Dice, mAP or AUC differs from B's. Each is a run, a search's winner or a score file."""
    from pupiltune.commands.compare import show

    show(pupiltune.compare(a, b, split=split, per_volume=per_volume), a, b, as_json=json)


def main() -> None:
    # Torch's imports make a million objects that never die. Going through them again and again, and at exit, takes seconds.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, interrupt)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # not under nohup
        signal.signal(signal.SIGHUP, interrupt)
    try:
        app(exit_on_error=False)
    except CycloptsError:
        sys.exit(2)
    except (pupiltune.InputError, pupiltune.TrainingError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, pupiltune.InputError) else 1)
    except KeyboardInterrupt as stop:
        print("Stopped. Run the same command again to go on.", file=sys.stderr)
        sys.exit(143 if isinstance(stop, Terminated) else 130)
