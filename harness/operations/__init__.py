"""What scenarios can ask of an endpoint, in terms of tensors and files."""
