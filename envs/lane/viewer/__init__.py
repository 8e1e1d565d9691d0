"""A lane match as one web page, which plays it and explains each decision."""
