"""Keeps a Python that has this folder on PYTHONPATH from listing the folder that ORTDOCTOR_TESTS_HIDDEN names."""

import os
import sys


def _refuse_listing(event, details):
    if event in ("os.listdir", "os.scandir") and str(details[0]).rstrip("/") == os.getenv("ORTDOCTOR_TESTS_HIDDEN"):
        raise PermissionError(f"{details[0]} is hidden from this test")


if hasattr(sys, "addaudithook"):  # Python 3.7 has none, and never runs the survey.
    sys.addaudithook(_refuse_listing)
