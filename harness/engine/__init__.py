"""Runs scenarios: starts endpoints, draws cases, and takes a cell from batch to verdict."""
