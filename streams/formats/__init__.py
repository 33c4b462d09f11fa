"""How messages and files become events."""
