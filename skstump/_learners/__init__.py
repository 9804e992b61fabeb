"""What grows the terms of a model."""
