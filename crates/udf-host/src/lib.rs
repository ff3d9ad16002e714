#![doc = include_str!("../README.md")]
//!
//! A [`RunnerProcess`] is one runner, and a [`Pool`] spreads calls over several and replaces those that crash. An
//! [`Endpoint`] is a runner that already listens, with the credentials for it.

mod background;
#[cfg(feature = "tls")]
mod certificates;
mod command;
mod connect;
mod endpoint;
mod group;
mod languages;
mod output;
mod pool;
mod process;
mod source;

#[cfg(all(doctest, feature = "tls"))]
#[doc = include_str!("../remote-runners.md")]
mod manual {}

#[cfg(feature = "tls")]
pub use certificates::{DevelopmentCa, Issued, write_development_certificates};
pub use command::RunnerCommand;
pub use connect::{connect, connect_with};
pub use endpoint::Endpoint;
#[doc(hidden)]
pub use group::Group;
pub use languages::Languages;
pub use pool::{Member, Pool, PoolBuilder};
pub use process::RunnerProcess;
pub use source::RunnerSource;
pub use udf_calls::transport::Address;
#[cfg(feature = "tls")]
pub use udf_calls::transport::tls;
pub use udf_calls::{CallService, Client, Config, Error, ErrorCode, Role, Transport};

fn unavailable(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::Unavailable, message)
}
