"""The base of every group of settings."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic_core import PydanticCustomError


class Settings(BaseModel):
    """Immutable, and strict about unknown keys so that a misspelling is never ignored."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, serialize_by_alias=True, defer_build=True
    )

    @classmethod
    def key_names(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @model_validator(mode="before")
    @classmethod
    def _has_only_known_keys(cls, content: Any) -> Any:
        known = cls.key_names()
        for word in content if isinstance(content, dict) else ():
            if word not in known:
                details = {"word": str(word), "known": known}
                raise PydanticCustomError("unknown_key", "{word} is not a key", details)
        return content
