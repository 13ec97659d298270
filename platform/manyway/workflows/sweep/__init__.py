"""A sweep without Ray: what to try next, the record of each trial, and what the sweep leaves."""
