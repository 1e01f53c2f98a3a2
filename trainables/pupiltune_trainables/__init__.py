"""One run: data, models, tasks, methods and the loop. Nothing here needs Ray."""

import os

# These libraries read these on import, and would otherwise call home.
os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
