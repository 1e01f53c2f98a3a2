"""Who drew each item of a sheet. It is kept from the raters."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from pupiltune_spaces.errors import InputError

Kind = Literal["model", "doctor"]
FILE = "key.json"


class Entry(BaseModel):
    reader: str
    image: str
    group: str
    lesions: str


class Key(BaseModel):
    format: Literal[1] = 1
    readers: dict[str, Kind]
    items: dict[str, Entry]

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / FILE).read_bytes())
        except (OSError, ValidationError) as error:
            raise InputError(
                f"{folder / FILE} cannot be read as the key of a review: {error!s:.200}\n"
                "Name the --out folder of `pupiltune review write`."
            ) from None
