"""Ways to make a grown tree smaller. Each takes a `Tree` and returns a new one."""
