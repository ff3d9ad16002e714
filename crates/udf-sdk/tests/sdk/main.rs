//! The SDK through its public interface.

mod serve;
