"""What is done with a saved model: `evaluation`, `prediction` and `export`."""
