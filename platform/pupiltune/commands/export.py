from pathlib import Path

from pupiltune.console import say
from pupiltune.study_folder import trained_run
from pupiltune.using import MODEL_KEYS, config_for_use, model_of, on_disk
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.loading import Overrides, parse_overrides
from pupiltune_spaces.places import Place
from pupiltune_trainables.inference.outputs import Outputs


def export(run: str | Place, *, out: str | Place, overrides: Overrides = ()) -> Path:
    """Writes a run's model, or a search's winner, as ONNX, with a model card beside it."""
    folder, path, values = trained_run(run), on_disk(out, "--out"), parse_overrides(overrides)
    if path.suffix.lower() != ".onnx":
        raise InputError(f"--out {out} must name a file that ends in .onnx.")
    config = config_for_use(folder, values, MODEL_KEYS)
    outputs, card = Outputs(path.parent), path.with_suffix(".md")
    outputs.check([path.name, card.name])
    from pupiltune_trainables.inference.card import model_card
    from pupiltune_trainables.inference.converting import lacks
    from pupiltune_trainables.inference.export import NEEDS, checked, exported

    if lacks(*NEEDS):
        raise InputError("`export` needs an extra: pip install 'pupiltune[export]'.")
    model = model_of(folder, config.changed({"train.device": "cpu", "train.precision": "fp32"}))
    agreement, frames = checked(content := exported(model), model)
    check = f"On {frames} frames of several sizes, onnxruntime's agreement with torch was {agreement:.2%}."
    changed = f" The scores below are from before {', '.join(values)} was changed." if values else ""
    text = model_card(model, path.name, check + changed)
    outputs.write(path.name, content)
    outputs.write(card.name, text.encode())
    say(check, f"Model: {path}", f"Card: {card}")
    return path
