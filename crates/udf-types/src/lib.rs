//! Exasol's SQL types and CREATE SCRIPT: parsing, the Arrow mapping and value checks.
