"""What runs beside user code: the standard library only, on Python 3.9 and up."""
