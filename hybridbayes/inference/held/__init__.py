"""The route for many weights: their amplitudes are held at what the labels say."""
