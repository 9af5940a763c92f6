"""The Ray side of the engine: its session, its actors, and what travels to them."""
