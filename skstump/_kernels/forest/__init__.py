"""Growing and walking trees. Each node runs draw, gather, search, partition."""
