"""The sentences of the audit: one module for each section."""
