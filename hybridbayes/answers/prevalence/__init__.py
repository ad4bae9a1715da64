"""`prevalence`: how common each class is."""
