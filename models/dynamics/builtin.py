"""The models that ship with phosflow. A study names one as `builtin:egf_mapk`."""

from pathlib import Path

PREFIX = "builtin:"


def builtin_files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).resolve().parent.glob("*.ant"))}
