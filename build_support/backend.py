"""setuptools' build back end, which also asks for NVIDIA's wheels where no toolkit is installed."""

from typing import Any

from setuptools import build_meta
from setuptools.build_meta import *  # noqa: F403
from toolkit import WHEELS, cuda_is_wanted, find_toolkit


def _toolkit_requirements() -> list[str]:
    return [WHEELS] if cuda_is_wanted() and find_toolkit() is None else []


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    return build_meta.get_requires_for_build_wheel(config_settings) + _toolkit_requirements()


def get_requires_for_build_editable(config_settings: Any = None) -> list[str]:
    return build_meta.get_requires_for_build_editable(config_settings) + _toolkit_requirements()
