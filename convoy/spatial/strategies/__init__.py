"""Built-in traveller strategies. Discovery imports every module, so numba must load lazily."""
