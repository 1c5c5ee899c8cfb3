"""Sources, readers, condensing and splits."""
