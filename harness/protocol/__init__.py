"""The host's side of the conversation with a worker."""
