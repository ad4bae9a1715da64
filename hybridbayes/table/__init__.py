"""A user's table becomes arrays: frames, encoders and quality. No model is fitted here."""
