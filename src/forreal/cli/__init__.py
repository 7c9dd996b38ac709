"""The command line: options in, a call to the library, tables or JSON out."""
