"""These tests have the installations of the end-to-end tests."""

from harness.fixtures import fresh, prefix, site  # noqa: F401
