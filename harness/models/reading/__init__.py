"""From a user's path to every tensor that the model stores."""
