"""Files and other libraries' objects, to and from our values."""
