"""The log on which long work tells the user how far it has come."""

import logging

progress = logging.getLogger("harness.progress")
