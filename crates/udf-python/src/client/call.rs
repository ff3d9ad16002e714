//! A call that returns rows: a `Run`, or `execute_script`.

use std::sync::Arc;

use anyhow::{Context, Error, Result};
use arrow_array::ArrayRef;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use pyo3::prelude::*;
use udf_calls::calls::ExecuteScript;
use udf_calls::{CallExt, ErrorCode, Metadata, MetadataBuilder, db, payloads};
use udf_job::words::listed;
use udf_job::{Choices, Interface, List, Name, Names, OrderTerm, Pieces, Plan, Runner, Script};
use udf_types::{Column, TextFormat};

use super::input::{Reader, Table, row_numbers};
use super::large::{Scope, Store};
use super::output::{Chunk, Layout, Part};
use super::script::columns;
use super::waiter::{Waiter, Watch};

/// The attributes of Python's `Job`.
#[derive(FromPyObject)]
pub(super) struct Job<'py> {
    table: Bound<'py, PyAny>,
    args: Option<Vec<ColumnRef>>,
    keep: Vec<ColumnRef>,
    group_by: Vec<ColumnRef>,
    order_by: Option<Vec<ColumnRef>>,
    types: Option<String>,
    emits: Option<String>,
    large_args: Vec<ColumnRef>,
    large_results: Vec<ColumnRef>,
    /// Whether Python puts kept objects beside the results itself.
    keeps_objects: bool,
    /// Whether the table is an empty list, which fits any script.
    is_shapeless: bool,
    sort_memory: usize,
}

#[derive(FromPyObject)]
enum ColumnRef {
    Position(isize),
    Name(String),
}

impl ColumnRef {
    fn name(&self, names: &[&str]) -> Result<Name> {
        match self {
            Self::Position(at) => {
                names.get(at.cast_unsigned()).map(|name| Name::exact(name)).with_context(|| {
                    format!("there is no column {at} among {}; the first is 0", listed(names))
                })
            }
            Self::Name(name) => Ok(Name::unquoted(name)),
        }
    }

    /// A text that is no column's name is an ORDER BY clause.
    fn order(&self, names: &[&str]) -> Result<Vec<OrderTerm>> {
        match self {
            Self::Name(terms) if !names.contains(&terms.as_str()) => {
                Ok(terms.parse::<List<_>>()?.0)
            }
            _ => Ok(vec![self.name(names)?.into()]),
        }
    }
}

impl Job<'_> {
    fn choices(&self, names: &[&str], is_arrow: bool) -> Result<Choices> {
        let find = |option: &'static str, columns: &[ColumnRef]| {
            columns
                .iter()
                .map(|column| column.name(names))
                .collect::<Result<Vec<_>>>()
                .context(option)
        };
        let order = |terms: &Vec<ColumnRef>| {
            let terms = terms.iter().map(|term| term.order(names)).collect::<Result<Vec<_>>>();
            terms.map(|terms| terms.concat()).context("order_by=")
        };
        Ok(Choices {
            args: self.args.as_ref().map(|args| find("args=", args)).transpose()?,
            keep: find("keep=", &self.keep)?,
            group_by: find("group_by=", &self.group_by)?,
            order_by: self.order_by.as_ref().map(order).transpose()?,
            types: columns("types=", self.types.as_deref())?.unwrap_or_default(),
            large_args: find("large_args=", &self.large_args)?,
            keeps_verbatim: is_arrow || self.keeps_objects,
            numbers: None,
            interface: Interface::Keywords,
        })
    }

    fn large_results(&self, script: &Script, results: &[Column]) -> Result<Vec<usize>> {
        let names: Vec<_> = results.iter().map(|column| column.name.as_str()).collect();
        let described = script.description.as_ref().map(|it| large_among(&it.output_columns));
        let chosen = self.large_results.iter().map(|column| {
            let found = column.name(&names).and_then(|name| Names::new(&names).find(&name));
            found
                .ok()
                .with_context(|| format!("large_results= has to name some of {}", listed(&names)))
        });
        chosen.chain(described.into_iter().flatten().map(Ok)).collect()
    }
}

/// Which of a described script's columns hold large values.
fn large_among(columns: &Option<Vec<payloads::Column>>) -> Vec<usize> {
    let is_large = |column: &payloads::Column| {
        column.extra.get(Metadata::LARGE_VALUE_PROPERTY).is_some_and(|value| *value == true)
    };
    columns.iter().flatten().enumerate().filter(|(_, it)| is_large(it)).map(|(at, _)| at).collect()
}

pub(super) struct Call {
    pub layout: Py<Layout>,
    batches: BoxStream<'static, Result<Vec<ArrayRef>>>,
    feed: Arc<Mutex<Feed>>,
    without_input: Option<Vec<ArrayRef>>,
}

/// What became of the input, which the endpoint takes over.
#[derive(Default)]
struct Feed {
    has_rows: bool,
    failure: Option<Error>,
}

impl Call {
    /// Plans a `Run`. It starts, and the table is read, as its output is taken.
    pub(super) fn run(
        script: &Script,
        job: &Job<'_>,
        runner: &Runner,
        store: &Store,
        waiter: &mut Waiter,
    ) -> Result<Self> {
        let (py, mut table) = (job.table.py(), Table::of(&job.table)?);
        let plan = plan(script, job, &mut table)?;
        let emits = columns("emits=", job.emits.as_deref())?;
        let results = waiter
            .wait(py, script.results(&plan.parameters, emits, runner, Interface::Keywords))?;
        let large_results = job.large_results(script, &results)?;
        let has_large = !(plan.large_parameters.is_empty() && large_results.is_empty());
        let scope = has_large.then(|| Arc::new(store.scope()));

        let metadata = metadata(script.run_metadata(), &plan, &results, &large_results);
        let layout = Py::new(py, layout(&table, &plan, results, &large_results))?;
        let claim = claimer(scope.clone(), large_results);
        let without_input = plan.output_without_input(metadata.output()).map(&claim).transpose()?;
        let reader = table.read(&plan, scope);
        let feed = Arc::<Mutex<Feed>>::default();
        let pieces = pieces(plan, reader, job.sort_memory, waiter.watch.clone());
        let outputs = runner.client.run(&metadata, feeding(pieces, Arc::clone(&feed)));
        let batches = outputs.map(move |output| {
            let db::Output { group_keys, pass_through, columns, .. } = output?;
            let leading =
                group_keys.into_iter().chain(pass_through).flat_map(|it| it.into_parts().1);
            Ok(leading.chain(claim(columns.into_parts().1)?).collect())
        });
        Ok(Self { layout, batches: batches.boxed(), feed, without_input })
    }

    /// Starts `execute_script`, and waits to learn the columns of its table. There are none without one.
    pub(super) fn execute(
        py: Python<'_>,
        call: ExecuteScript,
        runner: &Runner,
        waiter: &mut Waiter,
    ) -> Result<Self> {
        let mut table = runner.client.fetch(call);
        let schema = waiter.wait(py, async { runner.explained(table.schema().await).await })?;
        let fields = schema.iter().flat_map(|schema| schema.fields());
        let columns =
            fields.map(|field| Column::for_field(field)).collect::<Result<Vec<_>, _>>()?;
        let layout = Layout::new(columns.iter().cloned().map(Part::Declared).collect(), Vec::new());
        let batches = stream::try_unfold(table, async |mut table| match table.try_next().await? {
            Some(batch) => Ok(Some((batch, table))),
            None => table.reply().await.map(|_| None),
        });
        let batches = batches.map(move |batch| {
            let cells = columns.iter().zip(batch?.into_parts().1);
            cells
                .map(|(column, array)| Ok(column.convert(&array, &TextFormat::default())?))
                .collect()
        });
        let layout = Py::new(py, layout)?;
        Ok(Self { layout, batches: batches.boxed(), feed: Arc::default(), without_input: None })
    }

    pub(super) fn next(
        &mut self,
        py: Python<'_>,
        runner: &Runner,
        waiter: &mut Waiter,
    ) -> Result<Option<Chunk>> {
        let Self { layout, batches, feed, without_input } = self;
        let arrays = waiter.wait(py, async {
            let next = batches.try_next().await;
            if let Some(failure) = feed.lock().failure.take() {
                return Err(failure);
            }
            match next.map_err(Error::downcast) {
                Ok(arrays) => Ok(arrays),
                Err(error) => runner.explained(Err(error?)).await,
            }
        })?;
        if arrays.is_none() {
            *batches = stream::empty().boxed();
        }
        let arrays = arrays.or_else(|| without_input.take().filter(|_| !feed.lock().has_rows));
        Ok(arrays.map(|arrays| Chunk { layout: layout.clone_ref(py), arrays }))
    }
}

fn plan(script: &Script, job: &Job<'_>, table: &mut Table) -> Result<Plan> {
    let given = table.names.len();
    if job.is_shapeless {
        let parameters = script.signature()?.input.fixed().unwrap_or_default();
        table.names.extend((0..parameters.len()).map(|at| format!("argument {at}")));
    }
    let names: Vec<_> = table.names.iter().map(String::as_str).collect();
    let type_of = |position| table.type_of(job.table.py(), position);
    let mut choices = job.choices(&names, table.schema().is_some())?;
    if job.is_shapeless {
        choices.args = Some(names[given..].iter().map(|name| Name::exact(name)).collect());
    }
    let plan = Plan::new(script, &names, &type_of, &choices)?;
    let described = script.description.as_ref().map(|it| large_among(&it.input_columns));
    match described.unwrap_or_default() {
        large if large.is_empty() => Ok(plan),
        large => {
            let arguments = large.iter().map(|&at| Name::exact(&plan.selections[at].column.name));
            choices.large_args.extend(arguments);
            Plan::new(script, &names, &type_of, &choices)
        }
    }
}

fn metadata(
    mut builder: MetadataBuilder,
    plan: &Plan,
    results: &[Column],
    large_results: &[usize],
) -> Metadata {
    for (at, column) in plan.parameters.iter().enumerate() {
        builder = match plan.large_parameters.contains(&at) {
            true => builder.large_input(&column.name),
            false => builder.input([column.clone()]),
        };
    }
    for (at, column) in results.iter().enumerate() {
        builder = match large_results.contains(&at) {
            true => builder.large_output(&column.name),
            false => builder.output([column.clone()]),
        };
    }
    builder.build()
}

fn layout(table: &Table, plan: &Plan, results: Vec<Column>, large_results: &[usize]) -> Layout {
    let (mut parts, mut numbered) = (Vec::new(), Vec::new());
    match table.schema() {
        Some(schema) => {
            parts.extend(plan.leading().map(|wanted| match wanted.declared {
                Some(_) => Part::Declared(wanted.column.clone()),
                None => {
                    Part::restored(wanted.column.clone(), schema.field(wanted.position).data_type())
                }
            }));
            parts.extend(plan.verbatim.iter().map(|&at| Part::Verbatim(schema.field(at).clone())));
        }
        None => {
            parts.extend(plan.leading().map(|wanted| Part::Declared(wanted.column.clone())));
            parts.extend(plan.verbatim.first().map(|_| Part::Declared(row_numbers())));
            numbered.extend(plan.verbatim.iter().map(|&at| (at, table.names[at].clone())));
        }
    }
    parts.extend(results.into_iter().enumerate().map(|(at, column)| {
        match large_results.contains(&at) {
            true => Part::Large(column.name),
            false => Part::Declared(column),
        }
    }));
    let mut layout = Layout::new(parts, numbered);
    layout.group_by = plan.is_set().then(|| plan.leading().map(|wanted| wanted.position).collect());
    let retyped = plan.selections.iter().filter(|wanted| wanted.declared.is_some());
    layout.retyped = retyped.map(|wanted| wanted.position).collect();
    layout
}

/// Replaces the handles among a script's results with their values.
fn claimer(
    scope: Option<Arc<Scope>>,
    large_results: Vec<usize>,
) -> impl Fn(Vec<ArrayRef>) -> Result<Vec<ArrayRef>> {
    move |mut arrays| {
        if let Some(scope) = &scope {
            for (_, array) in
                arrays.iter_mut().enumerate().filter(|(at, _)| large_results.contains(at))
            {
                *array = scope.claim(array)?;
            }
        }
        Ok(arrays)
    }
}

/// Reads, and sorts, only once the first piece is taken.
fn pieces(plan: Plan, reader: Reader, sort_memory: usize, watch: Watch) -> Pieces {
    let batches = reader.map(move |batch| Python::attach(|py| watch.check(py)).and(batch));
    let pieces = std::iter::once_with(move || plan.pieces(batches, sort_memory));
    Box::new(
        pieces.flat_map(|pieces| pieces.unwrap_or_else(|error| Box::new([Err(error)].into_iter()))),
    )
}

fn feeding(
    pieces: Pieces,
    feed: Arc<Mutex<Feed>>,
) -> BoxStream<'static, Result<db::Input, udf_calls::Error>> {
    let inputs = pieces.map(move |piece| {
        let mut feed = feed.lock();
        feed.has_rows = true;
        piece.map(Into::into).map_err(|error| {
            feed.failure = Some(error);
            udf_calls::Error::new(ErrorCode::Cancelled, "the caller's input failed")
        })
    });
    // A slow source is always ready, and would keep output and callbacks waiting.
    let pausing = stream::iter(inputs).flat_map(|input| {
        let pause = stream::once(tokio::task::yield_now()).filter_map(|()| async { None });
        stream::iter([input]).chain(pause)
    });
    pausing.boxed()
}
