"""One report model, its stored forms and its renderings."""
