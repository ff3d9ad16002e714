//! The traits that user-defined functions implement, free of any transport.
