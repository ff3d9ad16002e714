//! What people see on standard error: notes, failures and one line of progress.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write as _};
use std::path::PathBuf;

use parking_lot::Mutex;
pub use udf_job::words::{Inert, counted, listed, quoted};

/// Tells of a choice that the user may want to make differently.
pub fn note(message: impl Display) {
    say(&format!("note: {message}"));
}

/// Prints a message. Its lines stay lines, and nothing else in it can steer the terminal.
pub fn say(message: &str) {
    let program = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let program = program.file_name().unwrap_or_default().display();
    print_above_status(&format!("{program}: {}\n", inert_lines(message).join("\n  ")));
}

/// Prints what a script has logged, with the script's name before each line.
pub fn log(script: &str, text: &str) {
    // A long name would otherwise multiply the text.
    let script = inert_lines(script).join(" ");
    let tagged = |line: &String| format!("[{script:.128}] {line}\n");
    inert_lines(text).iter().for_each(|line| print_above_status(&tagged(line)));
}

fn print_above_status(text: &str) {
    let mut status = STATUS.lock();
    status.erase();
    write_to_stderr(text);
}

fn inert_lines(message: &str) -> Vec<String> {
    let hide = |message: String, password: &String| message.replace(password, "[password]");
    let message = PASSWORDS.lock().iter().fold(message.to_owned(), hide);
    message.lines().map(|line| Inert(line).to_string()).collect()
}

/// Keeps a password out of later messages, which may quote a script that was given it.
pub fn hide(password: &str) {
    if !password.is_empty() {
        let mut passwords = PASSWORDS.lock();
        passwords.push(password.into());
        // One may be part of another.
        passwords.sort_by_key(|password| std::cmp::Reverse(password.len()));
    }
}

static PASSWORDS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Replaces the line of progress, if someone is watching.
pub(crate) fn show_status(text: &str) {
    let mut status = STATUS.lock();
    if *status != Status::Retired && io::stderr().is_terminal() {
        // Wrapping is off while it prints, as only one row can be erased.
        write_to_stderr(&format!("\r\x1b[?7l{text}\x1b[K\x1b[?7h"));
        *status = Status::Shown;
    }
}

/// Erases the line of progress for good, because results or the prompt take its place.
pub fn retire_status() {
    let mut status = STATUS.lock();
    status.erase();
    *status = Status::Retired;
}

static STATUS: Mutex<Status> = Mutex::new(Status::Blank);

#[derive(PartialEq)]
enum Status {
    Blank,
    Shown,
    Retired,
}

impl Status {
    fn erase(&mut self) {
        if *self == Self::Shown {
            write_to_stderr("\r\x1b[K");
            *self = Self::Blank;
        }
    }
}

fn write_to_stderr(text: &str) {
    // There is nowhere left to report that standard error is closed.
    let _ = io::stderr().write_all(text.as_bytes());
}
