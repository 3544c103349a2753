"""The `full` and `py` workers. Sent to the subject at start-up; runs on Python 3.9 and up."""
