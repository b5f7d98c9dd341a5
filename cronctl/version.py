"""Apart from the package's API, so that the modules behind that API can import it."""

__version__ = "0.2.0"
