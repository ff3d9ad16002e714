//! The twelve type families, their parameters and their limits.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;

use crate::TypeError;

/// The character set of a `CHAR` or `VARCHAR`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Charset {
    /// Code points below 128.
    Ascii,
    /// All of Unicode.
    #[default]
    Utf8,
}

/// An Exasol type with all its parameters.
///
/// Variants with parameters come from [`str::parse`] or from a constructor, which both check Exasol's limits.
///
/// ```
/// use udf_types::SqlType;
///
/// let amount: SqlType = "number(12, 2)".parse()?;
/// assert_eq!(amount, SqlType::decimal(12, 2)?);
/// assert_eq!(amount.to_string(), "DECIMAL(12,2)");
/// assert!(matches!(amount, SqlType::Decimal { scale: 2, .. }));
/// # Ok::<(), udf_types::TypeError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SqlType {
    /// `BOOLEAN`.
    Boolean,
    /// `DECIMAL(precision, scale)`.
    #[non_exhaustive]
    Decimal {
        /// All digits: 1 to 36.
        precision: u8,
        /// Digits after the point: 0 to `precision`.
        scale: u8,
    },
    /// `DOUBLE PRECISION`.
    Double,
    /// `CHAR(length)`, padded with spaces.
    #[non_exhaustive]
    Char {
        /// Characters: 1 to 2,000.
        length: u32,
        /// The characters allowed.
        charset: Charset,
    },
    /// `VARCHAR(length)`.
    #[non_exhaustive]
    Varchar {
        /// The most characters: 1 to 2,000,000.
        length: u32,
        /// The characters allowed.
        charset: Charset,
    },
    /// `DATE`.
    Date,
    /// `TIMESTAMP(precision)`: a reading of a wall clock.
    #[non_exhaustive]
    Timestamp {
        /// Fractional digits: 0 to 9.
        precision: u8,
    },
    /// `TIMESTAMP(precision) WITH LOCAL TIME ZONE`: an instant, held in UTC.
    #[non_exhaustive]
    LocalTimestamp {
        /// Fractional digits: 0 to 9.
        precision: u8,
    },
    /// `INTERVAL YEAR(precision) TO MONTH`.
    #[non_exhaustive]
    YearToMonth {
        /// Digits of the years: 1 to 9.
        precision: u8,
    },
    /// `INTERVAL DAY(precision) TO SECOND(fraction)`.
    #[non_exhaustive]
    DayToSecond {
        /// Digits of the days: 1 to 9.
        precision: u8,
        /// Fractional digits of the seconds: 0 to 9.
        fraction: u8,
    },
    /// `HASHTYPE(bytes BYTE)`.
    #[non_exhaustive]
    Hashtype {
        /// The width: 1 to 1,024.
        bytes: u16,
    },
    /// `GEOMETRY(srid)`.
    Geometry {
        /// The spatial reference system; 0 for none.
        srid: u32,
    },
}

impl SqlType {
    /// `VARCHAR(2000000) UTF8`, the widest text.
    pub const TEXT: Self = Self::Varchar { length: 2_000_000, charset: Charset::Utf8 };
    /// `DECIMAL(18,0)`.
    pub const INTEGER: Self = Self::Decimal { precision: 18, scale: 0 };
    /// `DECIMAL(36,0)`.
    pub const BIGINT: Self = Self::Decimal { precision: 36, scale: 0 };

    /// `DECIMAL(precision, scale)`.
    pub fn decimal(precision: u32, scale: u32) -> Result<Self, TypeError> {
        Ok(Self::Decimal {
            precision: within("the precision of DECIMAL", precision, 1..=36)?,
            scale: within("the scale of this DECIMAL", scale, 0..=precision)?,
        })
    }

    /// `CHAR(length)`.
    pub fn char(length: u32, charset: Charset) -> Result<Self, TypeError> {
        Ok(Self::Char { length: within("the length of CHAR", length, 1..=2_000)?, charset })
    }

    /// `VARCHAR(length)`.
    pub fn varchar(length: u32, charset: Charset) -> Result<Self, TypeError> {
        let length = within("the length of VARCHAR", length, 1..=2_000_000)?;
        Ok(Self::Varchar { length, charset })
    }

    /// `TIMESTAMP(precision)`.
    pub fn timestamp(precision: u32) -> Result<Self, TypeError> {
        Ok(Self::Timestamp { precision: fractional_digits(precision)? })
    }

    /// `TIMESTAMP(precision) WITH LOCAL TIME ZONE`.
    pub fn local_timestamp(precision: u32) -> Result<Self, TypeError> {
        Ok(Self::LocalTimestamp { precision: fractional_digits(precision)? })
    }

    /// `INTERVAL YEAR(precision) TO MONTH`.
    pub fn year_to_month(precision: u32) -> Result<Self, TypeError> {
        Ok(Self::YearToMonth { precision: within("the precision of YEAR", precision, 1..=9)? })
    }

    /// `INTERVAL DAY(precision) TO SECOND(fraction)`.
    pub fn day_to_second(precision: u32, fraction: u32) -> Result<Self, TypeError> {
        Ok(Self::DayToSecond {
            precision: within("the precision of DAY", precision, 1..=9)?,
            fraction: fractional_digits(fraction)?,
        })
    }

    /// `HASHTYPE(bytes BYTE)`.
    pub fn hashtype(bytes: u32) -> Result<Self, TypeError> {
        Ok(Self::Hashtype { bytes: within("the size of HASHTYPE in bytes", bytes, 1..=1_024)? })
    }

    /// `HASHTYPE(bits BIT)`, which is the same type as its size in bytes.
    pub(crate) fn hashtype_bits(bits: u32) -> Result<Self, TypeError> {
        if !bits.is_multiple_of(8) {
            let message = format!("the size of HASHTYPE must be a multiple of 8 bits, not {bits}");
            return Err(TypeError::Invalid(message));
        }
        Self::hashtype(bits / 8)
    }

    /// The family's official name, without parameters.
    pub fn family(self) -> &'static str {
        match self {
            Self::Boolean => "BOOLEAN",
            Self::Decimal { .. } => "DECIMAL",
            Self::Double => "DOUBLE PRECISION",
            Self::Char { .. } => "CHAR",
            Self::Varchar { .. } => "VARCHAR",
            Self::Date => "DATE",
            Self::Timestamp { .. } => "TIMESTAMP",
            Self::LocalTimestamp { .. } => "TIMESTAMP WITH LOCAL TIME ZONE",
            Self::YearToMonth { .. } => "INTERVAL YEAR TO MONTH",
            Self::DayToSecond { .. } => "INTERVAL DAY TO SECOND",
            Self::Hashtype { .. } => "HASHTYPE",
            Self::Geometry { .. } => "GEOMETRY",
        }
    }
}

fn fractional_digits(digits: u32) -> Result<u8, TypeError> {
    within("the precision of seconds", digits, 0..=9)
}

fn within<T: TryFrom<u32>>(
    what: &str,
    value: u32,
    limits: RangeInclusive<u32>,
) -> Result<T, TypeError> {
    T::try_from(value).ok().filter(|_| limits.contains(&value)).ok_or_else(|| {
        let (least, most) = limits.into_inner();
        TypeError::Invalid(format!("{what} must be from {least} to {most}, not {value}"))
    })
}

/// The complete declaration. UTF8, being the default, is left out.
impl Display for SqlType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let family = self.family();
        match *self {
            Self::Boolean | Self::Double | Self::Date => f.write_str(family),
            Self::Decimal { precision, scale } => write!(f, "{family}({precision},{scale})"),
            Self::Char { length, charset } | Self::Varchar { length, charset } => match charset {
                Charset::Ascii => write!(f, "{family}({length}) ASCII"),
                Charset::Utf8 => write!(f, "{family}({length})"),
            },
            Self::Timestamp { precision } => write!(f, "{family}({precision})"),
            Self::LocalTimestamp { precision } => {
                write!(f, "TIMESTAMP({precision}) WITH LOCAL TIME ZONE")
            }
            Self::YearToMonth { precision } => write!(f, "INTERVAL YEAR({precision}) TO MONTH"),
            Self::DayToSecond { precision, fraction } => {
                write!(f, "INTERVAL DAY({precision}) TO SECOND({fraction})")
            }
            Self::Hashtype { bytes } => write!(f, "{family}({bytes} BYTE)"),
            Self::Geometry { srid } => write!(f, "{family}({srid})"),
        }
    }
}
