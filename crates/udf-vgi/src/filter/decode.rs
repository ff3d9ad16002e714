//! The two encodings of pushed filters. Each is one row: JSON in `filter_spec`, and a column for each literal.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{Field, Schema};
use serde_json::Value as Json;

use super::normal::{is_plain, normalize, plain_literal};
use super::{Comparison, Expression, Filter, Function, ValueSet, evaluate};
use crate::{Error, Result};

/// The meaning that version 2 of the encoding must have.
pub(crate) const SEMANTICS: &str = "vgi.duckdb.standard.v1";
/// Bounds the memory of the parsed JSON. Its parser bounds the nesting, at 128.
const MOST_JSON_BYTES: usize = 1 << 20;
/// Bounds the work of sorting sets, as many nodes may name the same one.
const MOST_SET_VALUES: usize = 1 << 24;

/// The filter, and how many conditions the client sent, with those that were left out.
pub(crate) fn filter(
    filters: &RecordBatch,
    join_keys: &[RecordBatch],
    columns: &Schema,
) -> Result<(Filter, usize)> {
    let text =
        filters.column_by_name("filter_spec").and_then(|column| column.as_string_opt::<i32>());
    let text = text
        .filter(|text| text.len() == 1)
        .ok_or("pushed filters must be one row with the text filter_spec")?;
    if text.value(0).len() > MOST_JSON_BYTES {
        return Err(
            format!("the pushed filters exceed the limit of {MOST_JSON_BYTES} bytes").into()
        );
    }
    let json: Json = serde_json::from_str(text.value(0)).map_err(damaged)?;
    let fields = filters.schema_ref().fields().iter();
    let decoder = Decoder {
        literals: fields
            .zip(filters.columns())
            .map(|(field, value)| (field.name().as_str(), (&**field, value)))
            .collect(),
        join_keys,
        no_rows: RecordBatch::new_empty(Arc::new(columns.clone())),
        set_values: Cell::new(0),
    };

    let conditions = match &json {
        Json::Array(conditions) => conditions,
        _ if json["kind"] == "snapshot" && json["semantics"] == SEMANTICS => {
            list(&json, "predicates")?
        }
        _ => {
            return Err(format!(
                "pushed filters must be a snapshot with the semantics {SEMANTICS}"
            )
            .into());
        }
    };
    let mut filter = Filter::default();
    for condition in conditions {
        let (is_advisory, expression) = if json.is_array() {
            let column = text_of(condition, "column_name").and_then(|name| decoder.column(name));
            (
                condition["type"] == "join_keys",
                column.and_then(|column| decoder.version_1(condition, &column)),
            )
        } else {
            (condition["mode"] == "advisory", decoder.version_2(&condition["expression"]))
        };
        // Types that cannot be compared show without any rows.
        match expression
            .and_then(|expression| expression.evaluate(&decoder.no_rows).map(|_| expression))
        {
            Ok(expression) if is_advisory => filter.advisory.push(expression),
            Ok(expression) => filter.required.push(expression),
            Err(_) if is_advisory => {}
            Err(error) => {
                return Err(format!("a pushed filter cannot be applied exactly: {error}").into());
            }
        }
    }
    Ok((filter, conditions.len()))
}

/// The error for filters that cannot be read at all.
pub(crate) fn damaged(cause: impl std::fmt::Display) -> Error {
    let advice = "DuckDB's extension damages them under arrow_large_buffer_size and produce_arrow_string_view";
    format!("bad pushed filters: {cause} ({advice})").into()
}

struct Decoder<'a> {
    literals: HashMap<&'a str, (&'a Field, &'a ArrayRef)>,
    join_keys: &'a [RecordBatch],
    no_rows: RecordBatch,
    set_values: Cell<usize>,
}

impl Decoder<'_> {
    /// Protocol 1.4: each condition is about one `subject`.
    fn version_1(&self, node: &Json, subject: &Expression) -> Result<Expression> {
        let boxed = || Box::new(subject.clone());
        let literal = || self.literal("_val_", node, "value_ref");
        let children = || {
            list(node, "children")?
                .iter()
                .map(|child| self.version_1(child, subject))
                .collect::<Result<_>>()
        };
        Ok(match text_of(node, "type")? {
            "constant" => Expression::Compare(
                boxed(),
                comparison(node)?,
                Box::new(Expression::Literal(literal()?)),
            ),
            "is_null" => Expression::IsNull(boxed()),
            "is_not_null" => negated(Expression::IsNull(boxed()), true),
            "in" => Expression::In(boxed(), self.set(subject, &elements(&literal()?)?)?),
            "join_keys" => {
                let name = text_of(node, "keys_column")?;
                let keys = self.join_keys.iter().find_map(|keys| keys.column_by_name(name));
                Expression::In(
                    boxed(),
                    self.set(subject, keys.ok_or("the join keys are missing")?)?,
                )
            }
            "and" => Expression::And(children()?),
            "or" => Expression::Or(children()?),
            "struct" => {
                // Each condition below copies the path to its field, so only a real one may grow.
                let field = Expression::Field(boxed(), index(node, "child_index")?);
                evaluate::values(&field, &self.no_rows)?;
                self.version_1(&node["child_filter"], &field)?
            }
            other => return Err(unknown("filter", other)),
        })
    }

    /// Protocol 2: a tree of expressions.
    fn version_2(&self, node: &Json) -> Result<Expression> {
        let child = |key: &str| self.version_2(&node[key]).map(Box::new);
        let children = |key| {
            list(node, key)?.iter().map(|child| self.version_2(child)).collect::<Result<Vec<_>>>()
        };
        let is_negated = || node["negated"].as_bool().ok_or_else(|| missing("negated"));
        Ok(match text_of(node, "node")? {
            "column_ref" => self.column(text_of(node, "column_name")?)?,
            "field_ref" => Expression::Field(child("expression")?, index(node, "field_index")?),
            "literal" => Expression::Literal(self.literal("value_", node, "value_ref")?),
            "cast" => Expression::Cast(
                child("expression")?,
                self.literal("type_", node, "type_ref")?.data_type().clone(),
            ),
            "comparison" => Expression::Compare(child("left")?, comparison(node)?, child("right")?),
            "is_null" => negated(Expression::IsNull(child("expression")?), is_negated()?),
            "not" => Expression::Not(child("expression")?),
            "and" => Expression::And(children("children")?),
            "or" => Expression::Or(children("children")?),
            "in" => {
                let subject = child("expression")?;
                let set = self.set(
                    &subject,
                    &elements(&self.literal("value_", &node["set"], "value_ref")?)?,
                )?;
                negated(Expression::In(subject, set), is_negated()?)
            }
            "call" => {
                let function = match text_of(node, "function")? {
                    "starts_with" => Function::StartsWith,
                    "ends_with" => Function::EndsWith,
                    "contains" => Function::Contains,
                    "list_contains" => Function::ListContains,
                    other => return Err(unknown("function", other)),
                };
                match <[_; 2]>::try_from(children("arguments")?)
                    .map_err(|_| "a function needs two arguments")?
                {
                    [Expression::Literal(list), sought]
                        if function == Function::ListContains && list.is_valid(0) =>
                    {
                        let set = self.set(&sought, &elements(&list)?)?.without_null();
                        Expression::In(Box::new(sought), set)
                    }
                    [left, right] => Expression::Call(function, Box::new(left), Box::new(right)),
                }
            }
            other => return Err(unknown("expression", other)),
        })
    }

    fn column(&self, name: &str) -> Result<Expression> {
        match self.no_rows.schema_ref().fields().find(name) {
            Some((_, column)) if is_plain(column) => Ok(Expression::Column(name.into())),
            Some(_) => Err(format!("the column {name:?} has an extension type").into()),
            None => Err(format!("there is no column {name:?}").into()),
        }
    }

    fn literal(&self, prefix: &str, node: &Json, key: &str) -> Result<ArrayRef> {
        let name = format!("{prefix}{}", index(node, key)?);
        let &(field, value) = self.literals.get(name.as_str()).ok_or_else(|| missing(&name))?;
        plain_literal(field, value)
    }

    fn set(&self, subject: &Expression, values: &ArrayRef) -> Result<ValueSet> {
        self.set_values.set(self.set_values.get().saturating_add(values.len()));
        if self.set_values.get() > MOST_SET_VALUES {
            return Err(format!("its lists exceed the limit of {MOST_SET_VALUES} values").into());
        }
        ValueSet::new(values)?.in_type_of(&evaluate::values(subject, &self.no_rows)?)
    }
}

/// The elements of a literal list.
fn elements(literal: &ArrayRef) -> Result<ArrayRef> {
    let literal = normalize(literal)?;
    Ok(literal
        .as_list_opt::<i64>()
        .filter(|list| list.is_valid(0))
        .ok_or("IN needs a list")?
        .value(0))
}

fn negated(condition: Expression, is_negated: bool) -> Expression {
    if is_negated { Expression::Not(Box::new(condition)) } else { condition }
}

fn comparison(node: &Json) -> Result<Comparison> {
    Ok(match text_of(node, "op")? {
        "eq" => Comparison::Equal,
        "ne" => Comparison::NotEqual,
        "lt" => Comparison::Less,
        "le" => Comparison::LessOrEqual,
        "gt" => Comparison::Greater,
        "ge" => Comparison::GreaterOrEqual,
        "distinct_from" => Comparison::Distinct,
        "not_distinct_from" => Comparison::NotDistinct,
        other => return Err(unknown("comparison", other)),
    })
}

fn text_of<'a>(node: &'a Json, key: &str) -> Result<&'a str> {
    node[key].as_str().ok_or_else(|| missing(key))
}

fn list<'a>(node: &'a Json, key: &str) -> Result<&'a Vec<Json>> {
    node[key].as_array().ok_or_else(|| missing(key))
}

fn index(node: &Json, key: &str) -> Result<usize> {
    node[key].as_u64().and_then(|index| index.try_into().ok()).ok_or_else(|| missing(key))
}

fn missing(key: &str) -> Error {
    format!("{key} is missing or of the wrong type").into()
}

fn unknown(kind: &str, name: &str) -> Error {
    format!("the {kind} {name:?} is unknown").into()
}
