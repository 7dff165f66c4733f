"""Built-in negotiator strategies.

Scenario validation imports every module in this package, so these modules import NumPy, numba and
Mesa only through `lazy` imports.
"""
