import os

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("STREAMNB_TEST_EXAMPLES", "120")),
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
