//! Judging a DB: the kit plays the runner.

mod cases;
mod command;
mod job;
mod scripted_runner;

use std::path::{Path, PathBuf};

use anyhow::Result;
pub(crate) use cases::cases;
pub use command::DbCommand;

use crate::judge::Subject;

pub(crate) struct DbUnderTest {
    command: DbCommand,
    folder: PathBuf,
}

impl DbUnderTest {
    pub(crate) fn new(command: &DbCommand, folder: &Path) -> Result<Self> {
        Ok(Self { command: command.clone(), folder: folder.to_owned() })
    }
}

impl Subject for DbUnderTest {}
