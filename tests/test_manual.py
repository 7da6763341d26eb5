"""The examples in the manual run. Without a GPU, NumPy stands in for CuPy."""

import re
from importlib.util import find_spec
from pathlib import Path

import pytest

from .support import frameworks

ROOT = Path(__file__).parent.parent
EXAMPLES = {
    page.name: "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
}


@pytest.mark.parametrize("page", [name for name, code in EXAMPLES.items() if code])
def test_examples(page):
    code = EXAMPLES[page]
    if frameworks.why_missing("cupy"):
        code = code.replace("import cupy", "import numpy").replace("10_000_000", "100_000")
    for package in re.findall(r"^import (\w+)", code, re.MULTILINE):
        if find_spec(package) is None:
            pytest.skip(f"{package} is not installed")
    names = {}
    exec(compile(code, page, "exec"), names)
    assert "pgl" in names
