"""Plates, dose-response curves and drug combinations."""
