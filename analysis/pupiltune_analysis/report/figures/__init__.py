"""The report's figures. Each module yields charts, and none when it has nothing to show."""
