"""Carries out runs on Ray."""
