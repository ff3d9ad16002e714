//! A scripted end of a connection, which can also do what a correct end never does.
//!
//! A [`Peer`] sends and receives [`Message`]s or raw bytes, and knows no rules. A [`Referee`] wraps
//! one: it records each call, fails when the other end breaks a rule, and can keep data and credit
//! flowing. Both block, and neither blocks past its deadline.
//!
//! ```
//! use std::os::unix::net::UnixStream;
//! use std::time::Duration;
//!
//! use udf_conformance::peer::{Message, Peer, Referee, Role};
//!
//! # fn main() -> anyhow::Result<()> {
//! let (ours, theirs) = UnixStream::pair()?;
//! let mut db = Referee::new(Peer::new(ours, Duration::from_secs(10))?, Role::Db);
//! let mut runner = Peer::new(theirs, Duration::from_secs(10))?;
//!
//! runner.send(Message::greeting(&[]))?;
//! let call = db.send(db.opening("cleanup"))?;
//! runner.send(Message::on(call).error("unknown_call", "never heard of it").close())?;
//! db.expect_error(call, &["unknown_call"])?;
//!
//! runner.send(Message::on(call).end_of_data())?;
//! let broken_rule = db.round_trip().unwrap_err();
//! assert!(broken_rule.to_string().contains("after its own CloseCall"));
//! # Ok(())
//! # }
//! ```

mod call;
mod column;
mod expect;
mod feed;
mod forge;
mod link;
mod message;
mod referee;
mod relay;
mod ring;
mod rows;
mod script;
mod transcript;
mod wire;

pub use call::{Call, Ending};
pub use column::Column;
pub use forge::{ForgedBatch, ForgedField, ForgedFrame};
pub use message::Message;
pub use referee::{Control, Referee, Role};
pub use relay::relay;
pub use ring::Ring;
pub use rows::{batch, check_rows, decimals, doubles, texts, with_ids};
pub use script::{Script, Shape};
pub use transcript::Transcript;
pub use wire::{Peer, Received};
