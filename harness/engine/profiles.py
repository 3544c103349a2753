"""How hard a run tries."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Profile:
    name: str
    generated: int
    """Cases that Hypothesis draws for each cell, after its explicit examples."""


PROFILES = {profile.name: profile for profile in (Profile("quick", 4), Profile("nightly", 60))}
