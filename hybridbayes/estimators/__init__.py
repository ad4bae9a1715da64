"""The scikit-learn face of the builders."""
