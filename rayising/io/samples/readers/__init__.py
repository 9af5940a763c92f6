"""One reader a format, each a call of the library that knows it. `formats.FORMATS` lists them."""
