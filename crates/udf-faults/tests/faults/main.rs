//! Misbehaving peers and real faults, against processes of both ends.
//!
//! Each process runs under a memory cap, and each wait has a deadline. A test ends by checking that
//! its victim has not panicked, how much memory it took at its peak, and that it still serves.

mod endurance;
mod harness;
