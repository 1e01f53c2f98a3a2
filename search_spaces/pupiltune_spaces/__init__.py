"""What can be set and searched: config and study schemas, and the presets."""
