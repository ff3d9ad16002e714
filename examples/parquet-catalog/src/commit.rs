//! Commits that are whole or nothing, whenever a process or the machine stops.
//!
//! A commit writes each changed table anew, and a plan of the renames that put them in place. One rename of the
//! transaction's folder then decides it. Whoever next takes the folder's lock carries out what is left of the plan.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use udf_vgi::Result;
use udf_vgi::catalog::Transactions;
use udf_vgi::table::{Call, Transaction};

use crate::folder::{Folder, identity, inside, sync};
use crate::rows::Rows;
use crate::snapshot::{Origins, Snapshot};
use crate::write::rewrite;

/// A file in a transaction that has created, altered or dropped something.
pub(crate) const ALTERED: &str = "altered";
/// The folder of the transaction whose plan is being carried out.
const DECIDED: &str = "decided";

/// Each may be repeated without harm.
#[derive(Serialize, Deserialize)]
enum Action {
    MakeFolder,
    /// Moves this file of the transaction's there.
    Install(String),
    RemoveFile,
    RemoveFolder,
}

type Plan = Vec<(String, Action)>;

impl Transactions for Folder {
    fn begin(&self, _: &Call, transaction: Transaction) -> Result<()> {
        self.take_snapshot(transaction)
    }

    fn commit(&self, call: &Call, transaction: Transaction) -> Result<()> {
        let decide = || -> Result<()> {
            let snapshot = Snapshot::open(self.folder_of(transaction), u64::MAX)?;
            let plan = prepare(&snapshot, call)?;
            if !plan.is_empty() {
                let _lock = self.lock()?;
                self.decide(&snapshot.folder, &plan)?;
                self.finish_commit().map_err(|error| {
                    format!("the commit holds, but is not yet in place: {error}")
                })?;
            }
            Ok(())
        };
        decide().and(self.rollback(call, transaction))
    }

    fn rollback(&self, _: &Call, transaction: Transaction) -> Result<()> {
        let folder = self.folder_of(transaction);
        if folder.join(ALTERED).exists() {
            fs::write(folder.join(ALTERED), transaction.to_string())?;
            fs::rename(folder.join(ALTERED), self.rollback_mark())?;
        }
        Ok(unless(ErrorKind::NotFound, fs::remove_dir_all(folder))?)
    }
}

/// Writes the new files. Folders are made before what they hold, and removed after it.
fn prepare(snapshot: &Snapshot, call: &Call) -> Result<Plan> {
    let before = Snapshot::open(snapshot.folder.clone(), 1)?.entries;
    let mut plan = Plan::new();
    for (path, entry) in
        snapshot.entries.iter().filter(|(path, entry)| before.get(*path) != Some(entry))
    {
        if before.get(path).is_some_and(|old| old.file.is_some() != entry.file.is_some()) {
            return Err(format!(
                "it takes two transactions to turn {path} from a folder into a file, or back"
            )
            .into());
        }
        let Some(file) = &entry.file else {
            plan.push((path.clone(), Action::MakeFolder));
            continue;
        };
        let mut file = file.clone();
        if entry.has_writes() {
            let rows = Rows::open(snapshot, path, entry)?;
            file = rewrite(snapshot, &rows, rows.file.columns.clone(), call, Ok)?;
        }
        sync(&snapshot.folder.join(&file))?;
        plan.push((path.clone(), Action::Install(file)));
    }
    for (path, entry) in
        before.into_iter().rev().filter(|(path, _)| !snapshot.entries.contains_key(path))
    {
        plan.push((
            path,
            if entry.file.is_some() { Action::RemoveFile } else { Action::RemoveFolder },
        ));
    }
    Ok(plan)
}

impl Folder {
    /// Is part of the catalog's version, so that clients forget what a transaction listed before it was rolled back.
    pub(crate) fn rollback_mark(&self) -> PathBuf {
        self.private().join("rolled-back")
    }

    fn decided(&self) -> PathBuf {
        self.private().join(DECIDED)
    }

    /// Of two transactions that change one path, the first to commit wins.
    fn decide(&self, transaction: &Path, plan: &Plan) -> Result<()> {
        let origins: Origins = serde_json::from_slice(&fs::read(transaction.join("origins"))?)?;
        let listed = self.list()?;
        let is_planned = |path: &str| plan.iter().any(|(planned, _)| planned == path);
        for (path, action) in plan {
            let now = self
                .root
                .join(path)
                .symlink_metadata()
                .ok()
                .map(|now| (!now.is_dir()).then(|| identity(&now)));
            let is_new = |other: &String| !origins.contains_key(other);
            let has_rival = listed.iter().any(|(other, _)| {
                let is_inside = other.strip_prefix(path).is_some_and(|rest| rest.starts_with('/'));
                is_new(other) && (other.eq_ignore_ascii_case(path) || is_inside)
            });
            let parent = path.rsplit_once('/').map(|(parent, _)| (parent.to_owned(), false));
            let has_parent =
                parent.is_none_or(|parent| listed.contains(&parent) || is_planned(&parent.0));
            if now.as_ref() != origins.get(path) || has_rival || !has_parent {
                return Err(format!(
                    "{path} has changed since the transaction began, so nothing was committed"
                )
                .into());
            }
            // A plan that is decided but cannot be carried out would block every reader.
            if let Some(parent) = self.root.join(path).parent().filter(|parent| parent.exists()) {
                tempfile::tempfile_in(parent)
                    .map_err(|error| format!("{path}: {error}, so nothing was committed"))?;
            }
            if matches!(action, Action::RemoveFolder) {
                for entry in fs::read_dir(self.root.join(path))? {
                    let child = format!("{path}/{}", entry?.file_name().display());
                    if !is_planned(&child) {
                        return Err(format!(
                            "{child} is no table or view, so nothing was committed"
                        )
                        .into());
                    }
                }
            }
        }
        fs::write(transaction.join("plan"), serde_json::to_vec(plan)?)?;
        sync(&transaction.join("plan"))?;
        sync(transaction)?;
        sync(&self.root)?;
        fs::rename(transaction, self.decided())?;
        Ok(sync(&self.private())?)
    }

    /// The caller holds the lock.
    pub(crate) fn finish_commit(&self) -> Result<()> {
        let decided = self.decided();
        if !decided.exists() {
            return Ok(());
        }
        if self.read_only {
            return Err("a commit was cut short: serve the folder once without --read-only".into());
        }
        for (path, action) in serde_json::from_slice::<Plan>(&fs::read(decided.join("plan"))?)? {
            self.carry_out(&path, &action).map_err(|error| format!("{path}: {error}"))?;
        }
        // Under another name, a half-removed folder cannot be taken for a commit.
        let finished = self.folder_of(Transaction::random()?);
        fs::rename(decided, &finished)?;
        sync(&self.private())?;
        Ok(fs::remove_dir_all(finished)?)
    }

    fn carry_out(&self, path: &str, action: &Action) -> io::Result<()> {
        // The folder may have come from a stranger, with a plan in it.
        let target = inside(&self.root, path)?;
        match action {
            Action::MakeFolder => unless(ErrorKind::AlreadyExists, fs::create_dir(&target))?,
            Action::Install(file) => {
                let file = inside(&self.private(), format!("{DECIDED}/{file}"))?;
                if file.try_exists()? {
                    fs::rename(file, &target)?;
                }
            }
            Action::RemoveFile => unless(ErrorKind::NotFound, fs::remove_file(&target))?,
            Action::RemoveFolder => {
                unless(
                    ErrorKind::DirectoryNotEmpty,
                    unless(ErrorKind::NotFound, fs::remove_dir(&target)),
                )?;
            }
        }
        unless(ErrorKind::NotFound, sync(target.parent().unwrap_or(&self.root)))
    }
}

fn unless(harmless: ErrorKind, outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == harmless { Ok(()) } else { Err(error) })
}

#[cfg(test)]
mod tests {
    use udf_vgi::catalog::{Catalog, Change, Name, Schema, View};

    use super::*;

    fn views(folder: &Folder) -> Result<Vec<String>> {
        let of_schema = |schema| folder.views(&Call::default(), schema);
        Ok([of_schema("main")?, of_schema("new")?]
            .concat()
            .into_iter()
            .map(|view| view.query)
            .collect())
    }

    #[test]
    fn a_folder_that_comes_with_a_plan_or_a_link_reaches_nothing_outside() -> Result<()> {
        let parent = tempfile::tempdir()?;
        let (root, outside) = (parent.path().join("data"), parent.path().join("outside"));
        fs::create_dir_all(root.join(".transactions/decided"))?;
        fs::create_dir(&outside)?;
        fs::write(outside.join("kept"), "")?;
        std::os::unix::fs::symlink(&outside, root.join("link"))?;
        let folder = Folder::open(&root, false)?;
        for step in [
            ("../outside/kept".to_owned(), Action::RemoveFile),
            (outside.join("kept").display().to_string(), Action::RemoveFile),
            ("link/kept".to_owned(), Action::RemoveFile),
            ("stolen".to_owned(), Action::Install("../../../outside/kept".into())),
        ] {
            fs::write(folder.decided().join("plan"), serde_json::to_vec(&[step])?)?;
            assert!(views(&folder).unwrap_err().to_string().contains("leaves the folder"));
        }
        fs::remove_dir_all(folder.private())?;
        std::os::unix::fs::symlink(&outside, folder.private())?;
        let refusal = folder.begin(&Call::default(), Transaction::random()?).unwrap_err();
        assert!(refusal.to_string().contains("symbolic link"));
        assert!(outside.join("kept").exists());
        Ok(())
    }

    #[test]
    fn a_commit_that_stops_at_any_point_is_whole_or_nothing() -> Result<()> {
        for actions_done in [None, Some(0), Some(1), Some(2), Some(3), Some(4)] {
            let root = tempfile::tempdir()?;
            fs::write(root.path().join("a.view.sql"), "old a")?;
            fs::write(root.path().join("b.view.sql"), "old b")?;
            let (folder, transaction) = (Folder::open(root.path(), false)?, Transaction::random()?);
            let mut call = Call::default();
            folder.begin(&call, transaction)?;
            call.transaction = Some(transaction);
            let create = |schema: &str, query| Change::CreateView {
                schema: schema.into(),
                view: View::new("a", query),
                replace: schema == "main",
            };
            folder.change(&call, create("main", "new a"))?;
            folder.change(&call, Change::CreateSchema(Schema::new("new")))?;
            folder.change(&call, create("new", "other a"))?;
            folder
                .change(&call, Change::DropView { view: Name::new("main", "b"), cascade: false })?;

            let snapshot = folder.snapshot(&call)?;
            let plan = prepare(&snapshot, &call)?;
            assert_eq!(plan.len(), 4);
            let Some(actions_done) = actions_done else {
                assert_eq!(views(&folder)?, ["old a", "old b"]);
                continue;
            };
            folder.decide(&snapshot.folder, &plan)?;
            for (path, action) in &plan[..actions_done] {
                folder.carry_out(path, action)?;
            }
            assert_eq!(views(&folder)?, ["new a", "other a"]);
            assert_eq!(fs::read_dir(folder.private())?.count(), 0);
        }
        Ok(())
    }
}
