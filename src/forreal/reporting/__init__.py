"""Sentences, figures and HTML pages, generated from finished results."""
