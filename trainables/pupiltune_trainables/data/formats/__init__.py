"""One reader for each way in which people save images and labels."""
