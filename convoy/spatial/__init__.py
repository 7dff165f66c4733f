"""The spatial game: travellers negotiate a convoy while they move."""
