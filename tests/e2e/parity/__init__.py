"""Runs the same projects under Docker Compose and under uc, for deploys/test_parity.py."""
