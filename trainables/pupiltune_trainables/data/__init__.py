"""From a user's files to the pack, and the frames that a run uses. Nothing here needs torch."""
