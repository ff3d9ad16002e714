//! Type declarations, with their aliases and defaults.

use std::str::FromStr;

use super::cursor::Cursor;
use crate::{Charset, SqlType, TypeError};

/// The names that take no parameters.
const PLAIN_NAMES: &[(&[&str], SqlType)] = &[
    (&["BOOLEAN", "BOOL"], SqlType::Boolean),
    (&["DOUBLE PRECISION", "DOUBLE", "FLOAT", "REAL"], SqlType::Double),
    (&["BIGINT"], SqlType::BIGINT),
    (&["INTEGER", "INT"], SqlType::INTEGER),
    (&["SMALLINT", "SHORTINT"], SqlType::Decimal { precision: 9, scale: 0 }),
    (&["TINYINT"], SqlType::Decimal { precision: 3, scale: 0 }),
    (&["DATE"], SqlType::Date),
    (&["LONG VARCHAR"], SqlType::TEXT),
];

const VARCHAR_NAMES: &[&str] =
    &["VARCHAR", "VARCHAR2", "NVARCHAR", "NVARCHAR2", "CHAR VARYING", "CHARACTER VARYING"];

impl FromStr for SqlType {
    type Err = TypeError;

    fn from_str(text: &str) -> Result<Self, TypeError> {
        Cursor::read_all(text, Cursor::sql_type)
    }
}

impl Cursor<'_> {
    pub(super) fn sql_type(&mut self) -> Result<SqlType, TypeError> {
        let start = *self;
        self.declaration().map_err(|error| match error {
            TypeError::Invalid(message) => start.error(message),
            located => located,
        })
    }

    fn declaration(&mut self) -> Result<SqlType, TypeError> {
        if let Some(&(_, sql_type)) = PLAIN_NAMES.iter().find(|(names, _)| self.take_any(names)) {
            Ok(sql_type)
        } else if self.take_any(&["DECIMAL", "DEC", "NUMERIC"]) {
            Ok(self.parenthesized(Self::precision_and_scale)?.unwrap_or(SqlType::INTEGER))
        } else if self.take("NUMBER") {
            Ok(self.parenthesized(Self::precision_and_scale)?.unwrap_or(SqlType::Double))
        } else if self.take_any(VARCHAR_NAMES) {
            let missing =
                || TypeError::Invalid("VARCHAR needs a length, as in VARCHAR(100)".into());
            SqlType::varchar(self.length()?.ok_or_else(missing)?, self.charset()?)
        } else if self.take_any(&["CLOB", "CHARACTER LARGE OBJECT"]) {
            SqlType::varchar(self.length()?.unwrap_or(2_000_000), self.charset()?)
        } else if self.take_any(&["CHAR", "CHARACTER", "NCHAR"]) {
            SqlType::char(self.length()?.unwrap_or(1), self.charset()?)
        } else if self.take("TIMESTAMP") {
            let precision = self.parameter_or(3)?;
            if self.take("WITH") {
                self.expect("LOCAL TIME ZONE")?;
                return SqlType::local_timestamp(precision);
            }
            self.take("WITHOUT TIME ZONE");
            SqlType::timestamp(precision)
        } else if self.take("INTERVAL") {
            self.interval()
        } else if self.take("HASHTYPE") {
            self.parenthesized(Self::hash_size)?.map_or(SqlType::hashtype(16), Ok)
        } else if self.take("GEOMETRY") {
            Ok(SqlType::Geometry { srid: self.parameter_or(0)? })
        } else {
            Err(self.expected("an Exasol type, such as DECIMAL(18,0), DOUBLE or VARCHAR(100)"))
        }
    }

    fn parameter_or(&mut self, default: u32) -> Result<u32, TypeError> {
        Ok(self.parenthesized(Self::number)?.unwrap_or(default))
    }

    fn precision_and_scale(&mut self) -> Result<SqlType, TypeError> {
        SqlType::decimal(self.number()?, if self.take(",") { self.number()? } else { 0 })
    }

    fn length(&mut self) -> Result<Option<u32>, TypeError> {
        self.parenthesized(|cursor| {
            let length = cursor.number()?;
            cursor.take("CHAR");
            Ok(length)
        })
    }

    fn charset(&mut self) -> Result<Charset, TypeError> {
        let is_announced = self.take("CHARACTER SET");
        if self.take("ASCII") {
            Ok(Charset::Ascii)
        } else if self.take("UTF8") || !is_announced {
            Ok(Charset::Utf8)
        } else {
            Err(self.expected("ASCII or UTF8"))
        }
    }

    fn interval(&mut self) -> Result<SqlType, TypeError> {
        if self.take("YEAR") {
            let precision = self.parameter_or(2)?;
            self.expect("TO MONTH")?;
            SqlType::year_to_month(precision)
        } else if self.take("DAY") {
            let precision = self.parameter_or(2)?;
            self.expect("TO SECOND")?;
            SqlType::day_to_second(precision, self.parameter_or(3)?)
        } else {
            Err(self.expected("YEAR TO MONTH or DAY TO SECOND"))
        }
    }

    fn hash_size(&mut self) -> Result<SqlType, TypeError> {
        let size = self.number()?;
        if self.take("BYTE") {
            SqlType::hashtype(size)
        } else if self.take("BIT") {
            SqlType::hashtype_bits(size)
        } else {
            Err(self.expected("BYTE or BIT"))
        }
    }
}
