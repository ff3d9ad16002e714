"""A runner for Exasol's UDF protocol v2, on flatc's bindings and pyarrow."""
