"""The version, apart from the package's face so that any layer may read it."""

__version__ = "0.2.0"
