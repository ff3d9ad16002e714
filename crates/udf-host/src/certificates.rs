//! A CA and certificates for development.

use std::collections::HashSet;
use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{ErrorKind, Write};
use std::net::IpAddr;
use std::ops::Range;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use udf_calls::Role;
use udf_calls::transport::tls::is_identity;

use crate::{Error, ErrorCode};

const LIFETIME: Duration = Duration::from_secs(365 * 24 * 3600);
/// Another machine's clock may be behind ours.
const BACKDATING: Duration = Duration::from_secs(3600);
const PUBLIC: u32 = 0o644;
const PRIVATE: u32 = 0o600;

/// Makes a CA and its certificates, valid for a year, and returns the files' paths.
///
/// | File | Holds |
/// | --- | --- |
/// | `ca.pem` | The CA's certificate. Its key is not kept, so it can never sign anything else. |
/// | `runner.pem`, `runner.key` | A runner's certificate for all of `hosts`: names or IP addresses |
/// | `NAME.pem`, `NAME.key` | A DB's certificate, for each name in `dbs` |
///
/// The keys are private to their owner from their creation on. If a file already exists, or
/// anything else fails, no file is changed or added.
pub fn write_development_certificates(
    folder: impl AsRef<Path>,
    hosts: &[impl AsRef<str>],
    dbs: &[impl AsRef<str>],
) -> Result<Vec<PathBuf>, Error> {
    let ca = DevelopmentCa::new()?;
    let mut issued = vec![("runner", ca.issue(Role::Runner, hosts)?)];
    let mut stems = HashSet::from(["ca", "runner"]);
    for name in dbs.iter().map(AsRef::as_ref) {
        if !stems.insert(name) {
            return Err(invalid(format_args!("two certificates would be named {name}.pem")));
        }
        issued.push((name, ca.issue(Role::Db, &[name])?));
    }

    let folder = folder.as_ref();
    let mut files = vec![(folder.join("ca.pem"), ca.certificate(), PUBLIC)];
    for (stem, Issued { certificate, key }) in issued {
        files.push((folder.join(format!("{stem}.pem")), certificate, PUBLIC));
        files.push((folder.join(format!("{stem}.key")), key, PRIVATE));
    }
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)
        .map_err(|error| invalid(format_args!("cannot create the folder {folder:?}: {error}")))?;
    write_all_or_none(files)
}

fn write_all_or_none(files: Vec<(PathBuf, String, u32)>) -> Result<Vec<PathBuf>, Error> {
    let mut created = Vec::new();
    for (path, text, mode) in files {
        let written =
            OpenOptions::new().write(true).create_new(true).mode(mode).open(&path).and_then(
                |mut file| {
                    created.push(path.clone());
                    file.write_all(text.as_bytes())
                },
            );
        if let Err(error) = written {
            for path in created {
                let _ = fs::remove_file(path);
            }
            return Err(match error.kind() {
                ErrorKind::AlreadyExists => {
                    invalid(format_args!("{path:?} already exists, and is never overwritten"))
                }
                _ => invalid(format_args!("cannot write {path:?}: {error}")),
            });
        }
    }
    Ok(created)
}

/// A CA that lives in memory, for a year at most.
pub struct DevelopmentCa(CertifiedIssuer<'static, KeyPair>);

/// A certificate and its key, in PEM form.
#[derive(Clone)]
#[non_exhaustive]
pub struct Issued {
    /// The certificate, without that of its CA.
    pub certificate: String,
    /// The unencrypted private key.
    pub key: String,
}

impl DevelopmentCa {
    /// A CA with a new key.
    pub fn new() -> Result<Self, Error> {
        let key = KeyPair::generate().map_err(failed)?;
        let mut params = CertificateParams::default();
        // With a name of its own, another development CA's certificate is not taken for a forgery.
        let tag: String =
            params.key_identifier(&key).iter().take(6).map(|byte| format!("{byte:02x}")).collect();
        describe(&mut params, &format!("UDF development CA {tag}"), default_validity());
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        CertifiedIssuer::self_signed(params, key).map(Self).map_err(failed)
    }

    /// The CA's certificate, in PEM form.
    pub fn certificate(&self) -> String {
        self.0.pem()
    }

    /// A certificate that works only in one role, for a year. A runner's names are its hosts, and
    /// a DB's are its identities.
    pub fn issue(&self, role: Role, names: &[impl AsRef<str>]) -> Result<Issued, Error> {
        self.issue_for_period(role, names, default_validity())
    }

    /// Like [`issue`](Self::issue), for any period.
    ///
    /// # Panics
    /// If the period reaches outside the years 0 to 9999.
    pub fn issue_for_period(
        &self,
        role: Role,
        names: &[impl AsRef<str>],
        validity: Range<SystemTime>,
    ) -> Result<Issued, Error> {
        let names: Vec<String> = names.iter().map(|name| name.as_ref().to_owned()).collect();
        let (purpose, form) = match role {
            Role::Runner => (ExtendedKeyUsagePurpose::ServerAuth, "a DNS name or an IP address"),
            Role::Db => (ExtendedKeyUsagePurpose::ClientAuth, "a DNS name"),
        };
        let fits = |name: &str| {
            is_identity(name) || role == Role::Runner && name.parse::<IpAddr>().is_ok()
        };
        if let Some(name) = names.iter().find(|name| !fits(name)) {
            return Err(invalid(format_args!(
                "a {role}'s name must be {form}, and {name:?} is not"
            )));
        }
        let first = names
            .first()
            .ok_or_else(|| invalid(format_args!("a {role}'s certificate needs a name")))?;

        let mut params = CertificateParams::new(names.clone()).map_err(failed)?;
        describe(&mut params, first, validity);
        params.is_ca = IsCa::ExplicitNoCa;
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![purpose];
        let key = KeyPair::generate().map_err(failed)?;
        let certificate = params.signed_by(&key, &self.0).map_err(failed)?;
        Ok(Issued { certificate: certificate.pem(), key: key.serialize_pem() })
    }
}

impl std::fmt::Debug for DevelopmentCa {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("DevelopmentCa").finish_non_exhaustive()
    }
}

impl std::fmt::Debug for Issued {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Issued").field("certificate", &self.certificate).finish_non_exhaustive()
    }
}

fn default_validity() -> Range<SystemTime> {
    let now = SystemTime::now();
    now - BACKDATING..now + LIFETIME
}

fn describe(params: &mut CertificateParams, name: &str, validity: Range<SystemTime>) {
    params.distinguished_name.push(DnType::CommonName, name);
    (params.not_before, params.not_after) = (validity.start.into(), validity.end.into());
}

fn invalid(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::InvalidData, message)
}

fn failed(error: rcgen::Error) -> Error {
    Error::new(ErrorCode::Internal, format_args!("cannot make a certificate: {error}"))
}
