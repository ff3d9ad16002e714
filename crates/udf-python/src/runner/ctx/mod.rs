//! The `ctx` that a script is given, and the loop that calls the script.

mod batches;
mod methods;
mod quick_cells;

use std::cell::RefMut;
use std::iter;
use std::sync::Arc;

pub(crate) use batches::Source;
use pyo3::exceptions::{PyRuntimeError, PyTypeError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use udf_types::{Column, InputKind, Shape};

use super::gil_cell::GilCell;
use super::large_values;
use super::link::{Link, call_ended};
use super::output::Output;
use super::rows::{InputColumn, Rows};
use crate::frames;

/// These come before a column of the same name, as in Exasol. Our own methods come after one, so
/// that they break no script.
const EXASOL_METHODS: [&str; 5] = ["emit", "next", "reset", "size", "get_dataframe"];
/// So many names are found by their address, which beats hashing while they are few.
const QUICK_NAMES: usize = 24;
const SHOWN_CELLS: usize = 10;

/// The shape and columns of a call.
pub(super) struct Layout {
    pub shape: Shape,
    pub input: Vec<Column>,
    pub output: Vec<Column>,
    /// The positions of the columns that hold large values.
    pub large_input: Vec<usize>,
    pub large_output: Vec<usize>,
}

/// A script's input and output.
#[pyclass(frozen, dict, subclass, name = "Context", module = "udf_python")]
pub(crate) struct Ctx {
    layout: Layout,
    link: Arc<Link>,
    /// The position of each column, by name.
    positions: Py<PyDict>,
    /// `None` once the call is over.
    state: GilCell<Option<State>>,
}

struct State {
    rows: Rows,
    /// How many rows this `run` of a `SCALAR` script has taken as batches.
    taken: usize,
    /// The latest of those rows that output has come from.
    answered: usize,
    quick_names: Vec<(Py<PyString>, Attribute)>,
}

enum Attribute {
    Cell(usize),
    Method(Py<PyAny>),
}

impl Ctx {
    pub(super) fn new<'py>(
        py: Python<'py>,
        link: &Arc<Link>,
        layout: Layout,
    ) -> PyResult<Bound<'py, Self>> {
        let (positions, mut quick_names) = (PyDict::new(py), Vec::new());
        let mut columns = Vec::new();
        for (at, column) in layout.input.iter().enumerate() {
            let name = PyString::intern(py, &column.name);
            let is_first = positions.set_default(&name, at)?;
            if is_first && quick_names.len() < QUICK_NAMES && !is_reserved(&column.name) {
                quick_names.push((name.unbind(), Attribute::Cell(at)));
            }
            let is_large = layout.large_input.contains(&at);
            columns.push(InputColumn { column: column.clone(), is_large });
        }
        let rows = Rows::new(link.clone(), columns, Output::new(link.clone(), &layout.output));
        let state = GilCell::new(Some(State { rows, taken: 0, answered: 0, quick_names }));
        let ctx = Self { layout, link: link.clone(), positions: positions.unbind(), state };
        let ctx = Bound::new(py, ctx)?;
        ctx.setattr(intern!(py, "__class__"), quick_cells::class(py)?)?;
        for name in [intern!(py, "emit"), intern!(py, "next"), intern!(py, "size")] {
            let method = Attribute::Method(ctx.getattr(name)?.unbind());
            ctx.get().state(py)?.quick_names.push((name.clone().unbind(), method));
        }
        Ok(ctx)
    }

    /// Calls `run` for each row or group.
    pub(super) fn drive(this: &Bound<'_, Self>, run: &Bound<'_, PyAny>) -> PyResult<()> {
        let (py, ctx) = (this.py(), this.get());
        let arguments = PyTuple::new(py, [this])?;
        let returns = ctx.layout.shape.output == udf_types::OutputKind::Returns;
        let is_small = ctx.layout.large_output.is_empty();
        let mut has_input = ctx.state(py)?.rows.next_batch(py)?;
        while has_input {
            let returned = run.call1(&arguments)?;
            let mut state = ctx.state(py)?;
            if returns && is_small && state.taken == 0 {
                let origin = state.rows.origin();
                state.rows.output.push_value(&returned, origin)?;
            } else if returns {
                drop(state);
                ctx.give(&returned)?;
                state = ctx.state(py)?;
            }
            ctx.link.check()?;
            has_input =
                if ctx.is_set() { state.rows.next_group(py)? } else { state.advance(py)? };
        }
        Ok(())
    }

    fn give(&self, returned: &Bound<'_, PyAny>) -> PyResult<()> {
        let py = returned.py();
        if self.taken(py) > 0 && frames::returned(self, returned)? {
            return Ok(());
        }
        self.push_row(py, iter::once(returned.as_borrowed()))
    }

    /// Frees the batches, even if the script keeps its `ctx`.
    pub(super) fn close(&self, py: Python<'_>) {
        let state = self.state.lock(py).and_then(|mut state| state.take());
        drop(state);
    }

    /// Where in its input the script is, for an error.
    pub(super) fn whereabouts(&self, py: Python<'_>) -> Option<String> {
        let State { ref mut rows, taken, .. } = *self.state(py).ok()?;
        let (row, first_of_group) = rows.numbers();
        if taken > 1 {
            return Some(format!("Input rows {row} to {}", row + taken as u64 - 1));
        }
        if !rows.is_on_row() {
            return self.is_set().then(|| format!("The group from input row {first_of_group}"));
        }
        let shown = py.import("udf_python._script_errors").and_then(|it| it.getattr("shown"));
        let shown = shown.ok()?;
        let cells =
            self.layout.input.iter().take(SHOWN_CELLS).enumerate().filter_map(|(at, it)| {
                Some(format!("{}={}", it.name, shown.call1((rows.cell(py, at).ok()?,)).ok()?))
            });
        let more = (self.layout.input.len() > SHOWN_CELLS).then(|| "...".to_owned());
        let cells = cells.chain(more).collect::<Vec<_>>().join(", ");
        (!cells.is_empty()).then(|| format!("Input row {row}: {cells}"))
    }

    /// The attribute whose name has this address, if it takes no waiting and raises nothing.
    #[inline]
    fn quick_attribute<'py>(
        &self,
        py: Python<'py>,
        name: *mut pyo3::ffi::PyObject,
    ) -> Option<Bound<'py, PyAny>> {
        let mut state = self.state.try_lock(py)?;
        let State { rows, taken, quick_names, .. } = state.as_mut()?;
        match &quick_names.iter().find(|(known, _)| known.as_ptr() == name)?.1 {
            &Attribute::Cell(at) if *taken <= 1 && rows.is_on_row() => rows.plain_cell(py, at),
            Attribute::Cell(_) => None,
            Attribute::Method(method) => Some(method.bind(py).clone()),
        }
    }

    #[inline]
    fn state(&self, py: Python<'_>) -> PyResult<RefMut<'_, State>> {
        let Some(state) = self.state.lock(py) else {
            return Err(misuse("ctx cannot be used while one of its values is being converted"));
        };
        RefMut::filter_map(state, Option::as_mut).map_err(|_| call_ended())
    }

    fn is_set(&self) -> bool {
        self.layout.shape.input == InputKind::Set
    }

    fn check_set(&self, method: &str) -> PyResult<()> {
        if self.is_set() {
            return self.link.check();
        }
        Err(PyRuntimeError::new_err(format!("{method}() is not allowed in a SCALAR script")))
    }

    fn cell_at<'py>(&self, py: Python<'py>, at: usize) -> PyResult<Bound<'py, PyAny>> {
        self.state(py)?.cell(py, at)
    }

    fn position_of(&self, name: &Bound<'_, PyString>) -> PyResult<Option<usize>> {
        self.positions.bind(name.py()).get_item(name)?.map(|at| at.extract()).transpose()
    }

    fn lacks(&self, name: &Bound<'_, PyAny>) -> String {
        let names: Vec<_> = self.layout.input.iter().take(50).map(|it| &it.name).collect();
        format!("the input has no column {name:?}; its columns are {names:?}")
    }

    #[inline]
    fn push_row<'a, 'py: 'a>(
        &self,
        py: Python<'py>,
        values: impl Iterator<Item = Borrowed<'a, 'py, PyAny>>,
    ) -> PyResult<()> {
        if !self.layout.large_output.is_empty() {
            return self.push_large_row(py, values.map(Borrowed::to_owned).collect());
        }
        self.state(py)?.push_row(py, values)
    }

    /// The state is not held meanwhile, since a value may be a generator that reads the input.
    fn push_large_row(&self, py: Python<'_>, mut row: Vec<Bound<'_, PyAny>>) -> PyResult<()> {
        for &at in &self.layout.large_output {
            row[at] = large_values::store(&self.link, &self.output()[at].name, row[at].clone())?;
        }
        self.state(py)?.push_row(py, row.iter().map(Bound::as_borrowed))
    }

    fn check_width(&self, given: usize) -> PyResult<()> {
        match self.layout.output.len() {
            declared if declared == given => Ok(()),
            declared => Err(PyTypeError::new_err(format!(
                "the output has {declared} column(s), but the script gave {given}"
            ))),
        }
    }
}

fn is_reserved(name: &str) -> bool {
    EXASOL_METHODS.contains(&name) || name == "__class__" || name == "__dict__"
}

impl State {
    /// Moves a `SCALAR` script to the first row that it has not had.
    #[inline]
    fn advance(&mut self, py: Python<'_>) -> PyResult<bool> {
        self.rows.row += self.taken.max(1);
        (self.taken, self.answered) = (0, 0);
        Ok(self.rows.is_on_row() || self.rows.next_batch(py)?)
    }

    #[inline]
    fn cell<'py>(&mut self, py: Python<'py>, at: usize) -> PyResult<Bound<'py, PyAny>> {
        if self.taken > 1 {
            return Err(misuse("the script has taken several rows, so none is the current one"));
        }
        if !self.rows.find_row(py)? {
            return Err(misuse("the iteration has finished: the group has no more rows"));
        }
        self.rows.cell(py, at)
    }

    #[inline]
    fn push_row<'a, 'py: 'a>(
        &mut self,
        py: Python<'py>,
        values: impl Iterator<Item = Borrowed<'a, 'py, PyAny>>,
    ) -> PyResult<()> {
        let origin = self.origin()?;
        self.rows.output.push_row(py, values, origin)
    }

    #[inline]
    fn origin(&self) -> PyResult<usize> {
        if self.taken > 1 {
            return Err(misuse(
                "the script has taken several rows, so its output must say which of them it is \
                 for: return a column, or use emit_batch(..., rows=...)",
            ));
        }
        Ok(self.rows.origin())
    }
}

#[cold]
fn misuse(message: &'static str) -> PyErr {
    PyRuntimeError::new_err(message)
}
