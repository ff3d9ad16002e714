//! CREATE and DROP for scripts and connections.

use std::sync::Arc;

use datafusion::error::{DataFusionError, Result};
use datafusion::prelude::SessionContext;
use udf_calls::Metadata;
use udf_calls::payloads::ConnectionInformation;
use udf_types::{Columns, CreateScript, Identifier, OutputKind, Signature, SqlType};

use super::schemas;
use crate::calls;
use crate::catalog::Script;
use crate::error::invalid;
use crate::scope::Scope;
use crate::syntax::{self, Reader};

/// Also gives the positions of the `LARGE VALUE` parameters and results, which hold handles. They
/// are those whose type follows what stands in for these words.
fn parse(sql: &str) -> Result<(CreateScript, [Vec<usize>; 2])> {
    let parse_as = |sql_type| syntax::with_large_values_as(sql, sql_type).parse().map_err(invalid);
    let statement: CreateScript = parse_as(Metadata::large_value_type())?;
    let probe: CreateScript = parse_as(SqlType::Boolean)?;
    let differing = |side: fn(&Signature) -> &Columns| {
        let columns = |it: &CreateScript| side(it.signature()?).fixed().map(<[_]>::to_vec);
        let [one, other] = [&statement, &probe].map(|it| columns(it).unwrap_or_default());
        Vec::from_iter((0..one.len()).filter(|&position| one[position] != other[position]))
    };
    let large_columns = [differing(|it| &it.input), differing(|it| &it.output)];
    Ok((statement, large_columns))
}

pub(super) fn create_script(scope: &Arc<Scope>, context: &SessionContext, sql: &str) -> Result<()> {
    let (statement, large_columns) = parse(sql)?;
    if statement.body().trim_start().strip_prefix(';').is_some_and(|rest| !rest.trim().is_empty()) {
        return Err(invalid("a script ends at a line that holds only /, and not at a semicolon"));
    }
    let language = statement.language.normalized().into_owned();
    scope.engine.runners.languages.get(&language).map_err(|error| invalid(error.message()))?;
    let current_schema = Identifier::quoted(&scope.current_schema);
    let schema = schemas::physical(scope, statement.schema.as_ref().unwrap_or(&current_schema))?;
    let name = statement.name.normalized().into_owned();

    let mut signature = statement.signature().cloned();
    if let Some(signature) = &mut signature
        && let Columns::Fixed(results) = &mut signature.output
    {
        match signature.shape.output {
            OutputKind::Returns => {
                results.iter_mut().for_each(|result| result.name.clone_from(&name))
            }
            OutputKind::Emits => {
                syntax::fold_names(results, &sql[..syntax::body_start(sql).unwrap_or_default()]);
            }
        }
    }
    let environment = statement.environment().map_err(invalid)?.into_iter();
    let environment = environment.map(|(name, value)| (name.into(), value.into())).collect();
    let source = statement.body().to_owned();
    let script =
        Arc::new(Script { schema, name, language, signature, large_columns, source, environment });

    let replaced = {
        let mut catalog = scope.engine.catalog.write();
        let neighbours = catalog.scripts.entry(script.schema.clone()).or_default();
        if !statement.or_replace && neighbours.contains_key(&script.name) {
            return Err(invalid(format_args!("the script {script} already exists")));
        }
        neighbours.insert(script.name.clone(), Arc::clone(&script))
    };
    replaced.iter().for_each(|replaced| calls::deregister(context, replaced));
    calls::register(context, &script);
    Ok(())
}

pub(super) fn drop_script(
    scope: &Arc<Scope>,
    context: &SessionContext,
    mut reader: Reader<'_>,
) -> Result<()> {
    let if_exists = reader.take("IF EXISTS");
    let name = reader.name()?;
    reader.end()?;
    if if_exists && scope.script(&name).is_none() {
        return Ok(());
    }
    let script = scope.required_script(&name)?;
    schemas::check_unused(scope, &script)?;
    if let Some(neighbours) = scope.engine.catalog.write().scripts.get_mut(&script.schema) {
        neighbours.remove(&script.name);
    }
    calls::deregister(context, &script);
    Ok(())
}

/// Reads what follows an address: `[USER 'user'] [IDENTIFIED BY 'password']`.
pub(super) fn credentials(
    address: String,
    reader: &mut Reader<'_>,
) -> Result<ConnectionInformation> {
    let mut after = |phrase| if reader.take(phrase) { reader.string() } else { Ok(String::new()) };
    Ok(ConnectionInformation::new("password", address, after("USER")?, after("IDENTIFIED BY")?))
}

/// `must_exist` is `None` if a connection of that name may or may not be there.
pub(super) fn set_connection(
    scope: &Scope,
    mut reader: Reader<'_>,
    must_exist: Option<bool>,
) -> Result<()> {
    let name = reader.identifier()?.normalized().into_owned();
    reader.expect("TO")?;
    let connection = credentials(reader.string()?, &mut reader)?;
    reader.end()?;
    let connections = &mut scope.engine.catalog.write().connections;
    match (must_exist, connections.contains_key(&name)) {
        (Some(false), true) => Err(invalid(format_args!("the connection {name} already exists"))),
        (Some(true), false) => Err(no_connection(&name)),
        _ => {
            connections.insert(name, connection);
            Ok(())
        }
    }
}

pub(super) fn drop_connection(scope: &Scope, mut reader: Reader<'_>) -> Result<()> {
    let if_exists = reader.take("IF EXISTS");
    let name = reader.identifier()?.normalized().into_owned();
    reader.end()?;
    let dropped = scope.engine.catalog.write().connections.remove(&name);
    if dropped.is_some() || if_exists { Ok(()) } else { Err(no_connection(&name)) }
}

pub(super) fn no_connection(name: &str) -> DataFusionError {
    invalid(format_args!("there is no connection {name}"))
}
