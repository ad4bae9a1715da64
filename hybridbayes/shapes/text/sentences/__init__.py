"""Running a pretrained sentence encoder as its own files describe it, and none of its code."""
