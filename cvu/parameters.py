"""The parameters that the command and every notebook accept."""

import re
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import Field, ValidationError, field_validator

from cvu.errors import InputError, explain
from cvu.schema import Settings

SHIPPED = ("siglip", "siglip2")
MAX_BACKBONES = 32

Precision = Literal["float32", "tf32", "bfloat16", "float16"]


class Parameters(Settings):
    backbones: tuple[str, ...] = Field(default=SHIPPED, max_length=MAX_BACKBONES)
    study: Path | None = None
    epsilon: float = Field(default=0.05, ge=0, le=100)
    template: str = "T1"
    n_boot: int = Field(default=10_000, ge=10, le=200_000)
    device: str = "auto"
    precision: Precision = "float32"
    batch_size: int | None = Field(default=None, ge=1, le=4096)

    @classmethod
    def of(cls, **given: Any) -> Self:
        """Check what a user gave. None, as a value or as the word, means the default."""
        try:
            return cls(**{name: value for name, value in given.items() if value not in (None, "None")})
        except ValidationError as error:
            raise InputError(explain(error)) from None

    @field_validator("backbones", mode="before")
    @classmethod
    def _split(cls, given: Any) -> Any:
        return as_list(given) if isinstance(given, str) else given

    @field_validator("epsilon", "n_boot", "batch_size", mode="before")
    @classmethod
    def _refuse_booleans(cls, given: Any) -> Any:
        if isinstance(given, bool):
            raise ValueError(f"should be a number (got {given})")
        return given

    @field_validator("template")
    @classmethod
    def _capitalise(cls, given: str) -> str:
        return given.upper()

    @field_validator("device")
    @classmethod
    def _check_device(cls, given: str) -> str:
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", given):
            raise ValueError(f"should be auto, cpu, mps, cuda or cuda:N (got '{given}')")
        return given


def as_list(text: str) -> list[str]:
    """`a,b` or `[a, b]`: papermill's -p leaves both as strings."""
    text = text.strip()
    if text.startswith("["):
        try:
            return [str(item) for item in yaml.load(text, yaml.BaseLoader)]
        except yaml.YAMLError:
            raise InputError(f"Cannot read the list {text}. Write its items with commas between them.") from None
    return [item.strip() for item in text.split(",") if item.strip()]
