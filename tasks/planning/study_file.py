"""Read and check a study file."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

import yaml
from pydantic import ValidationError

from phosflow.schemas.errors import StudyError
from phosflow.schemas.study import Study

MAX_BYTES = 1_000_000
MAX_VALUES = 200_000
MAX_DEPTH = 20


class _Loader(yaml.SafeLoader):
    """Scalars stay text until Pydantic gives them their type, so `007`, `15_3` and `no` can be names."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"the key {key.value!r} is repeated", key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"^(~|null|)$"), ["~", "n", ""])
_Loader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile(r"^<<$"), ["<"])


def _check_size(root: yaml.Node) -> None:
    """Aliases let a small file stand for an enormous one, so the values are counted before they are built."""
    waiting = [(root, 0)]
    for node, depth in waiting:
        if depth > MAX_DEPTH or len(waiting) > MAX_VALUES:
            raise RecursionError
        if isinstance(node, yaml.MappingNode):
            waiting += [(part, depth + 1) for pair in node.value for part in pair]
        elif isinstance(node, yaml.SequenceNode):
            waiting += [(part, depth + 1) for part in node.value]


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise StudyError(f"The study file {path} cannot be read: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise StudyError(f"{path} is over 1 MB, too large for a study file. Is it a data file?")
    return content


def _parse_yaml(content: bytes, path: object) -> Any:
    try:
        loader = _Loader(content)
        if (root := loader.get_single_node()) is None:
            return None
        _check_size(root)
        return loader.construct_document(root)
    except RecursionError:
        raise StudyError(f"{path} is nested over {MAX_DEPTH} deep or has over {MAX_VALUES:,} values.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise StudyError(f"{path}{line}: not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise StudyError(f"{path} is not valid YAML in UTF-8: {str(error).splitlines()[0]}.") from None


def _describe(problem: Any) -> str:
    place = ".".join(map(str, problem["loc"]))
    if problem["type"] == "value_error":
        message = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        message = "this key is required."
    else:
        expected = {
            "model_type": "Input should be a mapping",
            "tuple_type": "Input should be a list, as [a, b]",
        }
        message = f"{expected.get(problem['type'], problem['msg'])}, not {problem['input']!r:.80}."
    return f"{place}: {message}" if place else message


def load_study(path: Path) -> Study:
    return _study_of(_read(path), path)


@lru_cache(maxsize=4)
def _study_of(text: bytes, path: Path) -> Study:
    content = _parse_yaml(text, path)
    if not isinstance(content, dict):
        raise StudyError(f"{path} is not a study file, which is YAML with a `name`, `datasets` and `analyses`.")
    return checked_study(content, str(path))


def checked_study(content: dict[str, Any], origin: str) -> Study:
    try:
        return Study.model_validate(content)
    except ValidationError as error:
        problems = "".join(f"\n  {_describe(problem)}" for problem in error.errors())
        raise StudyError(f"{origin} is not valid:{problems}") from None


def parse_overrides(settings: list[str]) -> dict[str, dict[str, Any]]:
    """`analysis.parameter=value`, with the value written as in a study file."""
    overrides: dict[str, dict[str, Any]] = {}
    for setting in settings:
        if not (found := re.fullmatch(r"([^=]+)\.(\w+)=(.*)", setting, re.DOTALL)):
            raise StudyError(f"{setting!r} is not written like ANALYSIS.PARAMETER=VALUE.")
        overrides.setdefault(found[1], {})[found[2]] = _parse_yaml(found[3].encode(), repr(setting))
    return overrides
