//! What the generated declarations expand to.

/// An enum that travels as its member's name. The first member is the default.
macro_rules! names {
    (#[$doc:meta] $name:ident { $(#[$member_doc:meta] $member:ident = $text:literal,)+ }) => {
        #[$doc]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $(#[$member_doc] $member,)+
        }

        impl $name {
            const MEMBERS: &[(&str, Self)] = &[$(($text, Self::$member)),+];

            /// Its name on the wire.
            pub fn name(self) -> &'static str {
                Self::MEMBERS[self as usize].0
            }

            /// The member of this name.
            pub fn from_name(name: &str) -> Option<Self> {
                Self::MEMBERS.iter().find(|member| member.0 == name).map(|member| member.1)
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self::MEMBERS[0].1
            }
        }

        impl Cell for $name {
            fn blank() -> Self {
                Self::default()
            }

            fn value(&self, _: Codec) -> Result<Value<'_>> {
                Ok(Value::Text(self.name()))
            }

            fn read(&mut self, array: &dyn Array, row: usize, _: Codec) -> Result<()> {
                let name = cell::text(array, row)?;
                *self = Self::from_name(name).ok_or_else(|| cell::unknown(stringify!($name), name))?;
                Ok(())
            }
        }
    };
}

/// A struct, and its columns: which field each holds, its name, its type, whether it is nullable,
/// and the first and last version that have it.
macro_rules! record {
    (
        #[$doc:meta] $kind:ident $name:ident { $(#[$field_doc:meta] $field:ident: $rust:ty,)* }
        [$(($slot:literal, $column:literal, $ty:expr, $nullable:literal, $first:ident, $last:ident),)*]
    ) => {
        #[$doc]
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name {
            $(#[$field_doc] pub $field: $rust,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: Cell::blank(),)* }
            }
        }

        impl Record for $name {
            const NAME: &str = stringify!($name);
            const COLUMNS: &[Column] = &[$(Column {
                slot: $slot,
                name: $column,
                ty: $ty,
                nullable: $nullable,
                versions: Version::$first..=Version::$last,
            }),*];

            fn cells(&self) -> Vec<&dyn Cell> {
                vec![$(&self.$field),*]
            }

            fn cells_mut(&mut self) -> Vec<&mut dyn Cell> {
                vec![$(&mut self.$field),*]
            }
        }

        impl Cell for $name {
            fn blank() -> Self {
                Self::default()
            }

            fn value(&self, codec: Codec) -> Result<Value<'_>> {
                cell::$kind::value(self, codec)
            }

            fn read(&mut self, array: &dyn Array, row: usize, codec: Codec) -> Result<()> {
                cell::$kind::read(self, array, row, codec)
            }
        }
    };
}
