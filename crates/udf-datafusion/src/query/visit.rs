//! Walks DataFusion's statements, of which sqlparser's visitors know only the inner parts.

use std::ops::ControlFlow;

use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::sqlparser::ast::{self, ObjectName, VisitMut, VisitorMut};

pub(super) type Flow = ControlFlow<!>;
pub(super) const GO_ON: Flow = ControlFlow::Continue(());

/// Visits what may name tables and columns. The names of settings and functions stay DataFusion's.
pub(super) fn visit(statement: &mut Statement, visitor: &mut impl VisitorMut<Break = !>) {
    let ControlFlow::Continue(()) = walk(statement, visitor);
}

fn walk(statement: &mut Statement, visitor: &mut impl VisitorMut<Break = !>) -> Flow {
    use ast::Statement::{CreateFunction, DropFunction, Set, ShowVariable};
    match statement {
        Statement::Statement(inner) => match &mut **inner {
            Set(_) | ShowVariable { .. } | CreateFunction(_) | DropFunction(_) => GO_ON,
            ast::Statement::Drop { names, .. } => {
                names.iter_mut().try_for_each(|name| walk_relation(name, visitor))
            }
            other => other.visit(visitor),
        },
        Statement::Explain(explain) => walk(&mut explain.statement, visitor),
        Statement::CopyTo(copy) => match &mut copy.source {
            CopyToSource::Relation(name) => walk_relation(name, visitor),
            CopyToSource::Query(query) => query.visit(visitor),
        },
        // Its columns are matched with a file's by name, so they keep DataFusion's spelling.
        Statement::CreateExternalTable(table) => walk_relation(&mut table.name, visitor),
        _ => GO_ON,
    }
}

fn walk_relation(name: &mut ObjectName, visitor: &mut impl VisitorMut<Break = !>) -> Flow {
    visitor.pre_visit_relation(name)?;
    name.visit(visitor)
}
