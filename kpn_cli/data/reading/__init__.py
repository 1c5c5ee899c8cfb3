"""Tables as people save them: bytes, then records, then a layout, then typed columns."""
