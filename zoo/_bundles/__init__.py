"""Loaded bundles, and the choice of their back end. Imports no torch."""
