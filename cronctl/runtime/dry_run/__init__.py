"""Holding an application's code to a dry run. It guards against mistakes, and is no sandbox."""
