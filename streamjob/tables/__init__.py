"""The item tables that models are composed of."""
