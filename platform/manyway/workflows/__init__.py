"""Whole jobs as plain functions, without Ray."""
