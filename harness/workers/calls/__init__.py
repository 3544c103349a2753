"""Finds valid calls of each op by asking the wheel, so that nobody writes a recipe for each.

Calls are guessed from definitions, recorded from examples, converted for TFLite, and then varied.
Unless its op keeps a random state, one is kept only if it gives the same answer again with new
memory filled otherwise and junk around its inputs: an answer from stale memory proves nothing.
"""
