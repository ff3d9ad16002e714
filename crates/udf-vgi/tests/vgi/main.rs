//! The worker, as its clients see it.

mod copy;
mod filters;
mod framing;
mod hostile;
mod records;
mod scans;
mod scripts;
mod socket;
mod wire;
