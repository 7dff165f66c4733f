"""Operations on negotiation domains: utility indices, Pareto analysis and generation."""
