//! What a client sends along with a request.

use std::fmt::{self, Display};

use super::{Signature, Values};
use crate::records::{BindRequest, CopyFromContext};
use crate::{Codec, Request, Result};

/// The circumstances of a request. All of it comes from the client.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Call {
    /// A function's arguments or a format's options, under the names in its [`Signature`].
    pub arguments: Values,
    /// The settings' current values. DuckDB sends them to functions and formats, but not to tables.
    pub settings: Values,
    /// The options of `ATTACH`.
    pub options: Values,
    /// The transaction, if the catalog has them and the client uses one.
    pub transaction: Option<Transaction>,
    /// The clause `AT (unit => value)`.
    pub at: Option<At>,
    /// What [`Source::snapshot`](super::Source::snapshot) gave when this query was first bound.
    pub snapshot: Option<u64>,
    secrets: Values,
    pub(crate) copy_from: Option<CopyFromContext>,
}

impl Call {
    /// The secret of this type, if it was [looked up](SecretLookup) and the client has one.
    pub fn secret(&self, secret_type: &str) -> Option<Values> {
        self.secrets.names().find_map(|name| {
            let secret = self.secrets.fields_of(name)?;
            let found_type = secret.get::<String>("type").unwrap_or_else(|_| name.into());
            found_type.eq_ignore_ascii_case(secret_type).then_some(secret)
        })
    }

    pub(crate) fn of_bind(bind: &BindRequest, signature: &Signature, codec: Codec) -> Result<Self> {
        Ok(Self {
            arguments: signature.arguments(&Values::decode(Some(&bind.arguments), codec)?)?,
            copy_from: bind.copy_from.clone(),
            settings: Values::decode(bind.settings.as_deref(), codec)?,
            secrets: Values::decode(bind.secrets.as_deref(), codec)?,
            at: At::new(bind.at_unit.clone(), bind.at_value.clone())?,
            ..Self::within(
                bind.attach_opaque_data.as_deref(),
                bind.transaction_opaque_data.as_deref(),
                codec,
            )?
        })
    }

    /// For the methods whose parameters are plain columns.
    pub(crate) fn of_request(request: &Request) -> Result<Self> {
        let [attachment, transaction] = ["attach_opaque_data", "transaction_opaque_data"]
            .map(|name| request.param::<Option<Vec<u8>>>(name));
        Ok(Self {
            at: At::new(request.param("at_unit")?, request.param("at_value")?)?,
            ..Self::within(attachment?.as_deref(), transaction?.as_deref(), request.codec())?
        })
    }

    pub(crate) fn within(
        attachment: Option<&[u8]>,
        transaction: Option<&[u8]>,
        codec: Codec,
    ) -> Result<Self> {
        let transaction =
            transaction.filter(|id| !id.is_empty()).map(|id| id.try_into().map(Transaction));
        Ok(Self {
            // The attachment is its options, so that any process can serve it.
            options: Values::decode(attachment, codec)?,
            transaction: transaction
                .transpose()
                .map_err(|_| "the transaction was not begun by this worker")?,
            ..Self::default()
        })
    }
}

/// Asks the client for a secret.
#[derive(Clone, Debug, Default)]
pub struct SecretLookup {
    /// As in `CREATE SECRET (TYPE ...)`.
    pub secret_type: String,
    /// The path that the secret's scope must cover. Empty for any.
    pub scope: String,
    /// The secret's name. Empty for any.
    pub name: String,
}

impl SecretLookup {
    /// Any secret of this type.
    pub fn of_type(secret_type: impl Into<String>) -> Self {
        Self { secret_type: secret_type.into(), ..Self::default() }
    }
}

/// Names a transaction to every worker process. It displays as 32 hexadecimal digits, which are safe in a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Transaction(pub(crate) [u8; 16]);

impl Transaction {
    /// A new name that nobody can guess.
    pub fn random() -> Result<Self> {
        let mut id = [0; 16];
        getrandom::fill(&mut id)?;
        Ok(Self(id))
    }
}

impl Display for Transaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

/// An earlier state of a table.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct At {
    /// Such as `VERSION` or `TIMESTAMP`.
    pub unit: String,
    /// The value, as text.
    pub value: String,
}

impl At {
    fn new(unit: Option<String>, value: Option<String>) -> Result<Option<Self>> {
        match (unit, value) {
            (Some(unit), Some(value)) => Ok(Some(Self { unit, value })),
            (None, None) => Ok(None),
            _ => Err("AT needs both a unit and a value".into()),
        }
    }
}
