"""The subjects: each folder holds its models, its operations and their SQL."""
