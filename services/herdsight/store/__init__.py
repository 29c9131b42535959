"""The herd database: schema, migrations and queries."""
