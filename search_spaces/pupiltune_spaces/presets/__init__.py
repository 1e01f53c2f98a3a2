"""Ready configs and studies. The first line of each says what it is for."""

from pathlib import Path


def preset_paths() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*.yaml"))}
