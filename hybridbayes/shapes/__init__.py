"""What is learned from the rows before sampling: geometry, patches, topics and text models."""
