//! The prompt, and its history.

use std::pin::pin;

use anyhow::{Error, Result};
use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};
use udf_datafusion::split_statements;
use udf_files::tasks::{Interrupted, blocking, interruptible};
use udf_files::terminal::{note, say};

use crate::shell::Shell;

const HISTORY_FILE: &str = ".udf_sql_history";
const HISTORY_ENTRIES: usize = 1_000;
const GREETING: &str = "End a statement with ; and a script with a line of only /. \
    Ctrl-C cancels, and Ctrl-D leaves.";

pub(crate) async fn converse(shell: &mut Shell) -> Result<()> {
    let config = Config::builder().max_history_size(HISTORY_ENTRIES)?.build();
    let mut editor = DefaultEditor::with_config(config)?;
    let mut history = std::env::home_dir().map(|home| home.join(HISTORY_FILE));
    if let Some(Err(error)) =
        history.as_ref().filter(|it| it.exists()).map(|it| editor.load_history(it))
    {
        note(format_args!("cannot read ~/{HISTORY_FILE}: {error}"));
    }
    eprintln!("{GREETING}");
    loop {
        let entry;
        (entry, editor) = next_entry(editor).await?;
        let Some(entry) = entry else { return Ok(()) };
        let outcome = interruptible(shell.run_all(&entry, None)).await;
        if !may_hold_password(&entry) && !shell.holds_password(&entry) {
            editor.add_history_entry(entry.trim_end())?;
            if let Some(Err(error)) = history.as_ref().map(|file| editor.append_history(file)) {
                note(format_args!("cannot write ~/{HISTORY_FILE}: {error}"));
                history = None;
            }
        }
        match outcome {
            Ok(()) => {}
            Err(error) if is_ctrl_c(&error) => say("cancelled"),
            Err(error) if error.is::<Interrupted>() => return Err(error),
            Err(error) => say(&format!("{error:#}")),
        }
    }
}

fn is_ctrl_c(error: &Error) -> bool {
    error.downcast_ref().is_some_and(Interrupted::is_ctrl_c)
}

/// Heeds the signals that end the command, and not a Ctrl-C that came too late for its query.
async fn next_entry(mut editor: DefaultEditor) -> Result<(Option<String>, DefaultEditor)> {
    let mut reading = pin!(blocking(move || Ok((read_entry(&mut editor)?, editor))));
    loop {
        match interruptible(&mut reading).await {
            Err(error) if is_ctrl_c(&error) => {}
            outcome => return outcome,
        }
    }
}

/// Reads lines until their last statement is whole. `None` is the wish to leave.
fn read_entry(editor: &mut DefaultEditor) -> Result<Option<String>> {
    let mut entry = String::new();
    loop {
        let line = match editor.readline(if entry.is_empty() { "sql> " } else { "...> " }) {
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => {
                entry.clear();
                continue;
            }
            Err(ReadlineError::Eof) => return Ok(None),
            Err(error) => return Err(error.into()),
        };
        let word = line.trim().trim_end_matches(';').to_lowercase();
        if entry.is_empty() && matches!(word.as_str(), "exit" | "quit" | "\\q") {
            return Ok(None);
        }
        entry.extend([&line, "\n"]);
        match split_statements(&entry).last() {
            Some(last) if last.is_terminated => return Ok(Some(entry)),
            Some(_) => {}
            None => entry.clear(),
        }
    }
}

/// Goes by the words around a password, so that it also knows a statement with a slip in it.
fn may_hold_password(entry: &str) -> bool {
    let entry = entry.to_uppercase();
    let mut words = entry.split(|char: char| !char.is_alphanumeric() && char != '_');
    ["IDENTIFIED", "PASSWORD", "SECRET", "TOKEN", "%ENV"].iter().any(|part| entry.contains(part))
        || words.any(|word| matches!(word, "CONNECTION" | "USER"))
}
