"""Models of text: topics, rival feature models and pretrained encoders."""
