//! Misbehaving peers and real faults, against processes of both ends.
//!
//! Each process runs under a memory cap, and each wait has a deadline. A test ends by checking that
//! its victim has not panicked, how much memory it took at its peak, and that it still serves.

mod damage;
mod descriptors;
mod endurance;
mod floods;
mod harness;
mod hoarding;
mod lies;
mod limits;
mod ring;
mod stalls;
