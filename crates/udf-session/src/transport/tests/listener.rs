use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::transport::{LocalListener, LocalStream};

fn socket_path() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("s");
    (folder, path)
}

fn leave_stale_socket(path: &std::path::Path) {
    drop(std::os::unix::net::UnixListener::bind(path).unwrap());
}

#[tokio::test]
async fn the_socket_is_private_carries_bytes_and_is_removed() {
    let (_folder, path) = socket_path();
    let listener = LocalListener::bind(&path).unwrap();
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);

    LocalStream::connect(&path).await.unwrap().write_all(b"hello").await.unwrap();
    let mut received = String::new();
    listener.accept().await.unwrap().read_to_string(&mut received).await.unwrap();
    assert_eq!(received, "hello");

    drop(listener);
    assert!(!path.exists());
}

#[tokio::test]
async fn a_stale_socket_is_replaced_and_a_live_one_is_not() {
    let (_folder, path) = socket_path();
    leave_stale_socket(&path);
    let _live = LocalListener::bind(&path).unwrap();
    assert_eq!(LocalListener::bind(&path).unwrap_err().kind(), ErrorKind::AddrInUse);
    LocalStream::connect(&path).await.unwrap();
}

#[tokio::test]
async fn other_files_are_never_replaced() {
    let (folder, path) = socket_path();
    fs::write(&path, "data").unwrap();
    assert_eq!(LocalListener::bind(&path).unwrap_err().kind(), ErrorKind::AlreadyExists);
    assert_eq!(fs::read(&path).unwrap(), b"data");

    let (stale, link) = (folder.path().join("stale"), folder.path().join("link"));
    leave_stale_socket(&stale);
    symlink(&stale, &link).unwrap();
    assert_eq!(LocalListener::bind(&link).unwrap_err().kind(), ErrorKind::AlreadyExists);
}

#[tokio::test]
async fn a_successors_socket_is_not_removed() {
    let (_folder, path) = socket_path();
    let first = LocalListener::bind(&path).unwrap();
    fs::remove_file(&path).unwrap();
    let _second = LocalListener::bind(&path).unwrap();
    drop(first);
    assert!(path.exists());
}

#[tokio::test]
async fn a_long_path_is_refused_with_the_limit() {
    let (_folder, path) = socket_path();
    let error = LocalListener::bind(path.with_file_name("s".repeat(108))).unwrap_err();
    assert!(error.to_string().contains("107 bytes"), "{error}");
}
