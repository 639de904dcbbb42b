"""What every group of settings has in common."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from cvu._io.errors import unknown


class Settings(BaseModel):
    """Frozen and hashable. An unknown key is refused, with the nearest valid one."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and (strangers := [key for key in given if key not in cls.model_fields]):
            raise unknown("key", strangers[0], cls.model_fields)
        return given

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    def __eq__(self, other: object) -> bool:
        # Unlike dictionaries, settings differ when only the order of their attributes does.
        return isinstance(other, type(self)) and self.model_dump_json() == other.model_dump_json()
