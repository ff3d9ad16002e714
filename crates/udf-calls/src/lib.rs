//! The DB and runner endpoints of the Exasol UDF protocol v2, as tower services.
