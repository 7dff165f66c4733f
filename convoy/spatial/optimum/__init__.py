"""The best deal of two travellers, and the pairing of a fleet with the greatest total saving."""
