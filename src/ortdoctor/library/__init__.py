"""The functions that `import ortdoctor` offers: each runs a workflow, and returns its result as a Report."""
