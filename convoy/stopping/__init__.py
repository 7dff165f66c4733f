"""The optimal-stopping recurrence and its offer distributions, independent of both games."""
