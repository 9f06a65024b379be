"""What can be said of a trained model or of two domains, and how sure it is."""
