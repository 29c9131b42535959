"""YAML files that people write, checked against a pydantic model."""

import difflib
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator

from herdsight.errors import HerdsightError
from herdsight.files import replacing


class Section(BaseModel):
    """A mapping in a document. It refuses unknown keys, and a heading with nothing under it means the defaults."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return {} if data is None else data
        for key in data:
            if key not in cls.model_fields:
                near = difflib.get_close_matches(str(key), cls.model_fields, 1)
                hint = f"did you mean `{near[0]}`?" if near else f"the keys are {', '.join(cls.model_fields)}"
                raise ValueError(f"unknown key `{key}`; {hint}")
        collections = {key for key, field in cls.model_fields.items() if field.default_factory or field.default == ()}
        return {key: value for key, value in data.items() if value is not None or key not in collections}


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text for pydantic to convert, so a camera may be named 007 or `no`. Refuses repeated keys."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"`{key.value}` is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def load_document[Document: Section](path: Path, model: type[Document]) -> Document:
    """Errors name the place and never quote a value, which may hold a password."""
    try:
        return model.model_validate(yaml.load(path.read_bytes(), _Loader), context=path.parent)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = "; indent with spaces, not tabs" if "'\\t'" in str(error.problem) else ""
        raise HerdsightError(f"{path}{line}: {error.problem}{hint}") from None
    except yaml.YAMLError:
        raise HerdsightError(f"{path} is not YAML text: save it as UTF-8") from None
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        problem = "expected `key: value` lines" if first["type"] in ("model_type", "dict_type") else first["msg"]
        parts = str(path), place, problem.removeprefix("Value error, ")
        raise HerdsightError(": ".join(filter(None, parts))) from None


def save_document(path: Path, document: Section) -> None:
    data = document.model_dump(mode="json", exclude_defaults=True)
    with replacing(path) as scratch:
        scratch.write_text(yaml.safe_dump(data, sort_keys=False, default_flow_style=None, allow_unicode=True), "utf-8")


def beside_document(reference: str, info: ValidationInfo) -> Path:
    """A path in a document is relative to the document, not to where the command runs."""
    return Path(info.context or "") / Path(reference).expanduser()
