import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from .support import frameworks

# JAX would otherwise take most of the card from the other frameworks.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.differing_executors],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--matrices", type=Path, help="a folder of .mtx or .mtx.gz files to test on")


def pytest_generate_tests(metafunc):
    if "matrix_file" in metafunc.fixturenames:
        folder = metafunc.config.getoption("matrices")
        files = sorted(folder.glob("*.mtx*")) if folder else []
        if folder and not files:
            raise pytest.UsageError(f"{folder} holds no .mtx or .mtx.gz files")
        absent = [pytest.param(None, marks=pytest.mark.skip(reason="no --matrices folder given"))]
        cases = [pytest.param(file, id=file.name.partition(".")[0]) for file in files]
        metafunc.parametrize("matrix_file", cases or absent)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not frameworks.has_gpu():
        pytest.skip("no GPU")


def _framework_fixture(*names):
    marks = dict.fromkeys(frameworks.GPU_NAMES, pytest.mark.gpu)

    @pytest.fixture(params=[pytest.param(name, marks=marks.get(name, ())) for name in names])
    def fixture(request):
        if reason := frameworks.why_missing(request.param):
            pytest.skip(reason)
        framework = frameworks.load(request.param)
        yield framework
        if request.node.get_closest_marker("large"):
            framework.free_memory()

    return fixture


fw = _framework_fixture(*frameworks.NAMES)
gpu_fw = _framework_fixture(*frameworks.GPU_NAMES)
torch_fw = _framework_fixture("torch-cpu", "torch-cuda")
cupy_fw = _framework_fixture("cupy")
