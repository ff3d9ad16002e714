//! The folder on disk, and the rules that keep a client's names inside it.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use udf_vgi::Result;
use udf_vgi::catalog::DEFAULT_SCHEMA;

/// The ending of a table: a file, or a folder of them that are its branches.
pub(crate) const TABLE: &str = ".parquet";
/// The ending of a file that holds a view's query.
pub(crate) const VIEW: &str = ".view.sql";
const PRIVATE: &str = ".transactions";
const MOST_NAME_BYTES: usize = 200;

#[derive(Clone)]
pub(crate) struct Folder {
    pub(crate) root: PathBuf,
    pub(crate) read_only: bool,
}

impl Folder {
    pub(crate) fn open(path: &Path, read_only: bool) -> Result<Self> {
        let root = path.canonicalize().and_then(|root| fs::read_dir(&root).map(|_| root));
        Ok(Self { root: root.map_err(|error| format!("{}: {error}", path.display()))?, read_only })
    }

    /// Holds the transactions, each in a folder of its own.
    pub(crate) fn private(&self) -> PathBuf {
        self.root.join(PRIVATE)
    }

    /// Waits out any commit, and keeps the next away while the file is open. It finishes one that was cut short.
    pub(crate) fn lock(&self) -> Result<File> {
        let lock = File::open(&self.root)?;
        lock.lock()?;
        if self.private().is_symlink() {
            return Err(format!("{PRIVATE} must not be a symbolic link").into());
        }
        self.finish_commit()?;
        Ok(lock)
    }

    /// The path of each schema, table, branch and view, and whether it is a file. Symbolic links are left out.
    pub(crate) fn list(&self) -> Result<Vec<(String, bool)>> {
        let (mut found, mut folders) = (Vec::new(), vec![String::new()]);
        while let Some(folder) = folders.pop() {
            let entries = match fs::read_dir(self.root.join(&folder)) {
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => continue,
                entries => entries?,
            };
            let holds_branches = stem(folder.trim_end_matches('/'), TABLE).is_some();
            for entry in entries {
                let entry = entry?;
                let Some(name) =
                    entry.file_name().into_string().ok().filter(|name| !name.starts_with('.'))
                else {
                    continue;
                };
                let (kind, is_table) = (entry.file_type()?, stem(&name, TABLE).is_some());
                let is_schema = folder.is_empty() && !name.eq_ignore_ascii_case(DEFAULT_SCHEMA);
                if kind.is_file() && (is_table || stem(&name, VIEW).is_some() && !holds_branches) {
                    found.push((format!("{folder}{name}"), true));
                } else if kind.is_dir() && (is_schema || is_table && !holds_branches) {
                    found.push((format!("{folder}{name}"), false));
                    folders.push(format!("{folder}{name}/"));
                }
            }
        }
        Ok(found)
    }

    /// The file that a client's path names, if that is inside the folder, is not hidden, and passes no symbolic link.
    pub(crate) fn confine(&self, path: &str) -> Result<PathBuf> {
        let relative = Path::new(path).trim_prefix(&self.root);
        let is_plain = |name: &OsStr| name.to_str().is_some_and(|name| check_name(name).is_ok());
        let file = inside(&self.root, relative).ok().filter(|_| relative.iter().all(is_plain));
        Ok(file.ok_or_else(|| {
            format!("the path {path:?} is not that of a plain file inside the folder")
        })?)
    }
}

/// The name before this ending, in any letter case.
pub(crate) fn stem<'a>(name: &'a str, ending: &str) -> Option<&'a str> {
    let (stem, rest) = name.split_at_checked(name.len().checked_sub(ending.len())?)?;
    rest.eq_ignore_ascii_case(ending).then_some(stem)
}

/// What comes before the names in a schema.
pub(crate) fn prefix(schema: &str) -> String {
    if schema == DEFAULT_SCHEMA { String::new() } else { format!("{schema}/") }
}

/// The path for a new object in a schema that exists.
pub(crate) fn new_path(schema: &str, name: &str, ending: &str) -> Result<String> {
    check_name(name)?;
    Ok(format!("{}{name}{ending}", prefix(schema)))
}

fn check_name(name: &str) -> Result<()> {
    let is_plain = !name.starts_with('.')
        && !name.contains(|letter: char| letter == '/' || letter.is_control());
    if !is_plain || !(1..=MOST_NAME_BYTES).contains(&name.len()) {
        let rule = format!(
            "1 to {MOST_NAME_BYTES} bytes, with no dot in front, slash or control character"
        );
        return Err(format!("{name:?} cannot name a file: a name has {rule}").into());
    }
    Ok(())
}

/// `path` below `root`, unless it leads elsewhere or passes a symbolic link.
pub(crate) fn inside(root: &Path, path: impl AsRef<Path>) -> io::Result<PathBuf> {
    let mut file = root.to_owned();
    for part in path.as_ref().components() {
        file.push(part);
        if !matches!(part, Component::Normal(_)) || file.is_symlink() {
            return Err(io::Error::other("the path leaves the folder"));
        }
    }
    Ok(file)
}

/// Differs once a file has been replaced or written to.
pub(crate) fn identity(file: &Metadata) -> [u64; 4] {
    [file.ino(), file.len(), file.mtime().cast_unsigned(), file.mtime_nsec().cast_unsigned()]
}

/// Makes a file or a folder's entries survive a power cut.
pub(crate) fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}
