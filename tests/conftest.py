import gc

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="module")
def without_earlier_garbage():
    """Python 3.11 raises SystemError if a task that Dask left behind is finalised in the middle of `ast.parse`."""
    gc.collect()
