"""Shaw's attention as a function, in several forms that give the same result."""
