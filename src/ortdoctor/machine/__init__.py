"""Looks at this computer: its devices and drivers, and its Pythons."""
