"""Parameters and fitted attributes."""
