"""The trainer, and what recipes are made of."""
