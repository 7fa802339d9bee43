"""These tests have the installations of the end-to-end tests."""

from harness.fixtures import fresh, site  # noqa: F401
