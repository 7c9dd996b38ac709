"""Every sentence that describes a result."""
