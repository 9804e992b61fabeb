"""The loops of the blend's boosted trees."""
