//! DuckDB's secrets as named connections.

use arrow_schema::DataType;
use udf_payloads::ConnectionInformation;
use udf_types::Identifier;

use crate::catalog::SecretType;
use crate::records::{RequiredSecret, SecretTypeSpec};
use crate::table::Values;
use crate::{Codec, Result};

const SECRET_TYPE: &str = "udf_connection";

/// The type of `CREATE SECRET` that scripts can read.
pub(crate) fn connection_secret_type() -> SecretTypeSpec {
    SecretType::new(SECRET_TYPE, "A named connection for scripts")
        .shown("address", DataType::Utf8)
        .shown("user", DataType::Utf8)
        .hidden("password", DataType::Utf8)
        .spec()
}

/// Asks the client to send the secrets with these names.
pub(super) fn required_secrets(names: &[Identifier]) -> Vec<RequiredSecret> {
    let required = |name: &Identifier| RequiredSecret {
        secret_type: SECRET_TYPE.into(),
        secret_name: Some(name.as_str().into()),
        scope: None,
    };
    names.iter().map(required).collect()
}

/// The secrets that came with a call.
#[derive(Default)]
pub(super) struct Connections(Vec<(String, ConnectionInformation)>);

impl Connections {
    /// Reads a row with a struct for each secret, under the secret's name.
    pub(super) fn read(codec: Codec, secrets: &[u8]) -> Result<Self> {
        let secrets = Values::decode(Some(secrets), codec)?;
        let named = secrets.names().filter_map(|name| Some((name, secrets.fields_of(name)?)));
        let connections = named.map(|(name, secret)| {
            let part = |key| secret.get::<Option<String>>(key).map(Option::unwrap_or_default);
            let (address, user, password) = (part("address")?, part("user")?, part("password")?);
            Ok((name.into(), ConnectionInformation::new("password", address, user, password)))
        });
        connections.collect::<Result<_>>().map(Self)
    }

    pub(super) fn get(&self, name: &str) -> Result<ConnectionInformation> {
        let wanted = Identifier::new(name);
        let found = self.0.iter().find(|(known, _)| wanted.matches(known));
        found.map(|(_, connection)| connection.clone()).ok_or_else(|| {
            let cure =
                format!("a secret of TYPE {SECRET_TYPE}, named in ATTACH's option `connections`");
            format!("there is no connection \"{name:.128}\": it must be {cure}").into()
        })
    }
}
