"""Users' own models: finding, auditing, repairing and verifying them."""
