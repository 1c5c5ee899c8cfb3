"""Recommenders behind one interface: see `interface.py`."""
