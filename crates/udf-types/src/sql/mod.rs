//! The SQL that declares names, types, columns and scripts.

mod columns;
mod create_script;
mod cursor;
mod declaration;
mod identifier;

pub use columns::parse_columns;
pub use create_script::{CreateScript, ScriptKind};
pub use identifier::Identifier;
pub(crate) use identifier::Quoted;
