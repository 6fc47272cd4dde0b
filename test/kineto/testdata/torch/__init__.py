"""A mock of the part of PyTorch that gpuspin uses."""

__version__ = "2.11.0+mock"
