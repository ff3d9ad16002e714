//! Starts, supervises and connects to runners.
//!
//! A runner is any program that takes `--listen unix:PATH`. It gets a socket in a private folder,
//! and it ends with its [`RunnerProcess`], or with this process however that ends.
//!
//! ```no_run
//! # async fn example() -> Result<(), udf_host::Error> {
//! use udf_calls::{CallExt, calls::Describe};
//! use udf_host::{Config, RunnerCommand};
//!
//! let runner = RunnerCommand::parse("python3 'my runner.py'")?.spawn().await?;
//! let client = runner.connect(Config::default()).await?;
//! match client.invoke(Describe).await {
//!     Ok(list) => println!("{} scripts", list.scripts.len()),
//!     Err(error) => return Err(runner.explain(error).await),
//! }
//! client.close().await?;
//! runner.shutdown().await
//! # }
//! ```

mod command;
mod connect;
mod group;
mod output;
mod process;

pub use command::RunnerCommand;
pub use connect::{connect, connect_with, dial};
pub use process::RunnerProcess;
pub use udf_calls::transport::Address;
pub use udf_calls::{Config, Error, ErrorCode};

fn unavailable(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::Unavailable, message)
}
