from pupiltune_spaces.errors import InputError, suggest
from pupiltune_spaces.presets import preset_paths


def presets(name: str | None = None) -> str:
    """The list of presets, or the YAML of one."""
    texts = {known: path.read_text(encoding="utf-8") for known, path in preset_paths().items()}
    if name is None:
        return "".join(
            f"{known:<21}{text.splitlines()[0].removeprefix('# ')}\n" for known, text in texts.items()
        )
    if name not in texts:
        raise InputError(f"There is no preset {name!r}. {suggest(name, texts)}")
    return texts[name]
