"""One module for each section of the audit: its analysis, its rules and its layout."""
