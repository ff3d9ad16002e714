//! Column lists, and the signatures made of them.

use std::collections::{HashMap, HashSet};

use super::Identifier;
use super::cursor::Cursor;
use crate::error::Excerpt;
use crate::{Column, Columns, InputKind, OrderKey, OutputKind, Shape, Signature, TypeError};

/// Parses one or more columns, such as `id INT, "Unit price" DECIMAL(9,2)`. Names keep their spelling.
pub fn parse_columns(text: &str) -> Result<Vec<Column>, TypeError> {
    Cursor::read_all(text, Cursor::columns)
}

impl Cursor<'_> {
    fn columns(&mut self) -> Result<Vec<Column>, TypeError> {
        let (mut meanings, mut spellings) = (HashSet::new(), HashSet::new());
        self.list(|cursor| {
            let start = *cursor;
            let name = cursor.identifier()?;
            if !meanings.insert(name.clone()) || !spellings.insert(name.as_str().to_owned()) {
                let name = Excerpt(name.as_str());
                return Err(start.error(format!("the column {name} is declared twice")));
            }
            Ok(Column::new(name.as_str(), cursor.sql_type()?))
        })
    }

    fn columns_or_dynamic(&mut self) -> Result<Columns, TypeError> {
        if self.take("...") { Ok(Columns::Dynamic) } else { self.columns().map(Columns::Fixed) }
    }

    /// Reads what follows the name of `script`.
    pub(super) fn signature(
        &mut self,
        input: InputKind,
        script: &Identifier,
    ) -> Result<Signature, TypeError> {
        let (parameters, order_by) = self.parameters(input)?;
        let (output, results) = if self.take("RETURNS") {
            (
                OutputKind::Returns,
                Columns::Fixed(vec![Column::new(script.as_str(), self.sql_type()?)]),
            )
        } else if self.take("EMITS") {
            let results = self.parenthesized(Self::columns_or_dynamic)?;
            (OutputKind::Emits, results.ok_or_else(|| self.expected("`(`"))?)
        } else {
            return Err(self.expected("RETURNS or EMITS"));
        };
        Ok(Signature { order_by, ..Signature::new(Shape { input, output }, parameters, results) })
    }

    fn parameters(&mut self, input: InputKind) -> Result<(Columns, Vec<OrderKey>), TypeError> {
        self.expect("(")?;
        if self.take(")") {
            return Ok((Columns::Fixed(Vec::new()), Vec::new()));
        }
        let parameters = self.columns_or_dynamic()?;
        let clause = *self;
        let order_by = match (self.take("ORDER BY"), input, parameters.fixed()) {
            (false, ..) => Vec::new(),
            (true, InputKind::Set, Some(columns)) => self.order_keys(columns)?,
            (true, ..) => {
                return Err(clause.error("ORDER BY needs a SET script with named columns"));
            }
        };
        self.expect(")")?;
        Ok((parameters, order_by))
    }

    fn order_keys(&mut self, columns: &[Column]) -> Result<Vec<OrderKey>, TypeError> {
        // Looked up by hash, so that many keys over many columns take linear time.
        let spellings: HashSet<_> = columns.iter().map(|column| column.name.as_str()).collect();
        let mut namesakes = HashMap::<_, Vec<&str>>::new();
        for Column { name, .. } in columns {
            namesakes.entry(Identifier::new(name)).or_default().push(name);
        }
        self.list(|cursor| {
            let start = *cursor;
            let name = cursor.identifier()?;
            let candidates = match spellings.get(name.as_str()) {
                Some(exact) => std::slice::from_ref(exact),
                None => namesakes.get(&name).map_or(&[][..], Vec::as_slice),
            };
            let position = name.find(candidates).map_err(|error| start.error(error.to_string()))?;
            let descending = !cursor.take("ASC") && cursor.take("DESC");
            let first = cursor.take("NULLS FIRST");
            let nulls_first = (first || cursor.take("NULLS LAST")).then_some(first);
            Ok(OrderKey { column: candidates[position].to_owned(), descending, nulls_first })
        })
    }
}
