"""Material from outside the course: text files and pretrained position tables."""
