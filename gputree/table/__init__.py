"""Any input, as typed columns and a schema."""
