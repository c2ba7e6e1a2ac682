"""Position schemes: one small class each, behind the interface in `base`."""
