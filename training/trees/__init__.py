"""Fitting tree models with XGBoost."""
