"""Uses a trained model: on frames, files and videos, and outside this package."""
