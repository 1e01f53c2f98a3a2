"""One run: data, models, tasks, methods and the loop. Nothing here needs Ray."""
