import os

from streamnb.model import _kernel


def test_make_test_checked_runs_the_checked_kernel():
    assert ("/build/checked/" in _kernel.__file__) == (
        os.environ.get("STREAMNB_BUILD") == "checked"
    )
