//! Which SQL types a Rust type stands for.

use std::mem::discriminant;

use udf_types::{Column, SqlType};

use crate::{Error, ErrorKind, Result};

/// The place of one column in a script's arguments or results.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    /// The type to declare, unless the author names another.
    pub(crate) default: SqlType,
    /// The types that it takes, if not those akin to the default.
    only: Option<fn(SqlType) -> bool>,
    pub(crate) is_large: bool,
}

impl Slot {
    /// A slot for this type and those akin to it: any number for a number, any text for text, and so on.
    pub const fn like(default: SqlType) -> Self {
        Self { default, only: None, is_large: false }
    }

    /// A slot for the types that `accepts` allows.
    pub const fn only(default: SqlType, accepts: fn(SqlType) -> bool) -> Self {
        Self { default, only: Some(accepts), is_large: false }
    }

    /// A slot like a type whose parameters are constants.
    pub(crate) fn like_valid(default: Result<SqlType, udf_types::TypeError>) -> Self {
        Self::like(default.expect("the parameters are within Exasol's limits"))
    }

    /// The same slot, for the handles of large values.
    pub(crate) fn large(self) -> Self {
        Self { is_large: true, ..self }
    }

    fn accepts(self, declared: SqlType) -> bool {
        use SqlType::{Char, Date, Decimal, Double, Hashtype, Timestamp, Varchar};
        match (self.only, self.default, declared) {
            (Some(accepts), ..) => accepts(declared),
            (_, Decimal { .. } | Double, Decimal { .. } | Double)
            | (_, Char { .. } | Varchar { .. }, Char { .. } | Varchar { .. })
            | (_, Date | Timestamp { .. }, Date | Timestamp { .. }) => true,
            (_, Hashtype { .. }, _) => self.default == declared,
            _ => discriminant(&self.default) == discriminant(&declared),
        }
    }

    /// Checks that the script `takes` or `gives` these columns, by position.
    pub fn check_all(slots: &[Self], verb: &str, columns: &[Column]) -> Result<()> {
        let count = slots.len();
        let mismatch = |column, reason| Err(Error::of_column(ErrorKind::Mismatch, column, reason));
        let counts = || {
            let noun = if count == 1 { "column" } else { "columns" };
            format!("the script {verb} {count} {noun}, but the call has {}", columns.len())
        };
        if let Some(surplus) = columns.get(count) {
            return mismatch(surplus, counts());
        }
        if let Some(lacking) = slots.get(columns.len()) {
            let message = format!("{}: the next would be {}", counts(), lacking.default);
            return Err(Error::new(ErrorKind::Mismatch, message));
        }
        match slots.iter().zip(columns).find(|(slot, column)| !slot.accepts(column.sql_type)) {
            Some((slot, column)) => {
                mismatch(column, format!("the script {verb} {} here", slot.default))
            }
            None => Ok(()),
        }
    }
}
