import pytest

pytest.register_assert_rewrite("tests.support.gate", "tests.support.sparse")
