"""Debian's packages and sources, on any host with apt: no root, and signatures checked."""
