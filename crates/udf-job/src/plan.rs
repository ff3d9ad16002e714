//! Decides which of the input's columns go where, and in which types.

use anyhow::{Context, Result, bail, ensure};
use arrow_array::{ArrayRef, RecordBatch, new_null_array};
use arrow_schema::SortOptions;
use udf_calls::Metadata;
use udf_types::{Column, Columns, InputKind, Signature, SqlType};

use crate::groups::{Grouping, SortKey};
use crate::words::{counted, listed, quoted};
use crate::{Interface, Name, Names, OrderTerm, Piece, Pieces, Script};

/// Finds the number that a text spells, if it spells one.
pub type NumberReader = fn(&str) -> Option<f64>;

/// What the user wants done with the input's columns.
pub struct Choices {
    /// The script's arguments. The default is every column outside `group_by`.
    pub args: Option<Vec<Name>>,
    /// The columns to copy beside the results of a SCALAR script.
    pub keep: Vec<Name>,
    /// The columns whose values make the groups of a SET script.
    pub group_by: Vec<Name>,
    /// The order within a group. The default is the script's own.
    pub order_by: Option<Vec<OrderTerm>>,
    /// The types of some columns.
    pub types: Vec<Column>,
    /// The arguments that the reader replaces with handles of large values.
    pub large_args: Vec<Name>,
    /// Whether kept columns go without a selection, and so need no Exasol type.
    pub keeps_verbatim: bool,
    /// For a table of untyped text, whose numbers are ordered by value.
    pub numbers: Option<NumberReader>,
    /// How the user gave these.
    pub interface: Interface,
}

/// One column to read.
#[derive(Clone, Debug, PartialEq)]
pub struct Selection {
    /// Where it is in the input.
    pub position: usize,
    /// The type that the user gave the input's column, which it takes first.
    pub declared: Option<SqlType>,
    /// Its name in the input, and the type in which it is wanted.
    pub column: Column,
}

impl Selection {
    /// Takes the input's cells through the declared type to the wanted one.
    pub fn convert<E>(
        &self,
        cells: &ArrayRef,
        mut convert: impl FnMut(&Column, &ArrayRef) -> Result<ArrayRef, E>,
    ) -> Result<ArrayRef, E> {
        match self.declared.filter(|&declared| declared != self.column.sql_type) {
            None => convert(&self.column, cells),
            Some(declared) => {
                let values = convert(&Column::new(&self.column.name, declared), cells)?;
                convert(&self.column, &values)
            }
        }
    }
}

/// How one table becomes one script's input.
pub struct Plan {
    /// The script's input columns, which are the first selections.
    pub parameters: Vec<Column>,
    /// The parameters that hold handles of large values.
    pub large_parameters: Vec<usize>,
    /// The columns of each batch that is read.
    pub selections: Vec<Selection>,
    /// Where the columns that are kept verbatim are in the input.
    pub verbatim: Vec<usize>,
    /// Positions among the selections.
    keep: Vec<usize>,
    /// For a SET script.
    grouping: Option<Grouping>,
}

impl Plan {
    /// Plans for a table with these column names. `type_of` is asked only about the columns that are used, and whose
    /// type neither the script nor the user has given.
    pub fn new(
        script: &Script,
        names: &[&str],
        type_of: &dyn Fn(usize) -> Result<SqlType>,
        choices: &Choices,
    ) -> Result<Self> {
        let (signature, name) = (script.signature()?, quoted(&script.name));
        let [keep, group_by, order_by] =
            ["keep", "group_by", "order_by"].map(|name| choices.interface.option(name));
        let is_set = signature.shape.input == InputKind::Set;
        if is_set && !choices.keep.is_empty() {
            bail!("{keep} is for SCALAR scripts, and {name} is SET; use {group_by}");
        }
        if !is_set && (!choices.group_by.is_empty() || choices.order_by.is_some()) {
            bail!("{group_by} and {order_by} are for SET scripts, and {name} is SCALAR");
        }
        let mut picker = Picker::new(names, type_of, choices)?;
        let group_by = picker.find_all("group_by", &choices.group_by)?;
        let arguments = match &choices.args {
            Some(names) => picker.find_all("args", names)?,
            None if signature.input.fixed() == Some(&[]) => Vec::new(),
            None => (0..names.len()).filter(|position| !group_by.contains(position)).collect(),
        };
        let (mut parameters, large_parameters) =
            picker.pick_arguments(&name, &signature.input, &arguments)?;
        if signature.input.fixed().is_none() {
            parameters = script.dynamic_input(parameters);
        }
        let keep = picker.find_all("keep", &choices.keep)?;
        let (verbatim, keep) = match choices.keeps_verbatim {
            true => (keep, Vec::new()),
            false => (Vec::new(), picker.pick_all(&keep)?),
        };
        let group_by = picker.pick_all(&group_by)?;
        let order_by = match &choices.order_by {
            Some(terms) => picker.sort_keys(terms)?,
            None => declared_order(signature, &parameters),
        };
        ensure!(
            !order_by.iter().any(|key| large_parameters.contains(&key.position)),
            "rows cannot be ordered by a large value"
        );
        let grouping =
            is_set.then_some(Grouping { arguments: parameters.len(), group_by, order_by });
        let selections = picker.selections;
        Ok(Self { parameters, large_parameters, selections, verbatim, keep, grouping })
    }

    /// Whether the script takes groups.
    pub fn is_set(&self) -> bool {
        self.grouping.is_some()
    }

    /// The selections that the output has before the script's own columns.
    pub fn leading(&self) -> impl Iterator<Item = &Selection> {
        let group_by = self.grouping.iter().flat_map(|grouping| &grouping.group_by);
        group_by.chain(&self.keep).map(|&position| &self.selections[position])
    }

    /// The output for an input without rows, if there is any.
    ///
    /// As in Exasol, a SET script over a whole table is then not called, and the query still has a row of NULLs.
    pub fn output_without_input(&self, results: &[Column]) -> Option<Vec<ArrayRef>> {
        let is_one_group = self.grouping.as_ref()?.group_by.is_empty();
        let null = |column: &Column| new_null_array(&column.sql_type.data_type(), 1);
        is_one_group.then(|| results.iter().map(null).collect())
    }

    /// Takes batches that are not empty, with a column for each selection. Any further ones are kept verbatim.
    ///
    /// If they need sorting, all are read before this returns, and go to disk where `memory` bytes would not do.
    pub fn pieces(
        self,
        batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static,
        memory: usize,
    ) -> Result<Pieces> {
        let Self { parameters, selections, keep, grouping, .. } = self;
        let columns: Vec<_> = selections.into_iter().map(|wanted| wanted.column).collect();
        if let Some(grouping) = grouping {
            return grouping.pieces(&columns, batches, memory);
        }
        let arguments: Vec<_> = (0..parameters.len()).collect();
        Ok(Box::new(batches.map(move |batch| {
            let batch = batch?;
            let keep: Vec<_> =
                keep.iter().copied().chain(columns.len()..batch.num_columns()).collect();
            let kept = (!keep.is_empty()).then(|| batch.project(&keep)).transpose()?;
            Ok(Piece::Rows { arguments: batch.project(&arguments)?, kept })
        })))
    }
}

/// The ORDER BY in the script's own declaration.
fn declared_order(signature: &Signature, parameters: &[Column]) -> Vec<SortKey> {
    let keys = signature.order_by.iter().filter_map(|key| {
        let position = parameters.iter().position(|parameter| parameter.name == key.column)?;
        let options = SortOptions::new(key.descending, key.nulls_first.unwrap_or(false));
        Some(SortKey { position, options, numbers: None })
    });
    keys.collect()
}

/// Collects the selections.
struct Picker<'a> {
    names: &'a [&'a str],
    index: Names<'a>,
    type_of: &'a dyn Fn(usize) -> Result<SqlType>,
    choices: &'a Choices,
    /// What the user says of each column.
    declared: Vec<Option<SqlType>>,
    selections: Vec<Selection>,
    /// How many of the first selections have types that the script declares.
    fixed_arguments: usize,
}

impl<'a> Picker<'a> {
    fn new(
        names: &'a [&'a str],
        type_of: &'a dyn Fn(usize) -> Result<SqlType>,
        choices: &'a Choices,
    ) -> Result<Self> {
        let (index, declared) = (Names::new(names), vec![None; names.len()]);
        let mut picker = Self {
            names,
            index,
            type_of,
            choices,
            declared,
            selections: Vec::new(),
            fixed_arguments: 0,
        };
        for Column { name, sql_type } in &choices.types {
            let position = picker.find("types", &Name::unquoted(name))?;
            picker.declared[position] = Some(*sql_type);
        }
        Ok(picker)
    }

    fn find(&self, option: &str, name: &Name) -> Result<usize> {
        self.index.find(name).with_context(|| self.choices.interface.option(option))
    }

    fn find_all(&self, option: &str, names: &[Name]) -> Result<Vec<usize>> {
        names.iter().map(|name| self.find(option, name)).collect()
    }

    /// A column in the given type, or else in its own.
    fn selection(&self, position: usize, sql_type: Option<SqlType>) -> Result<Selection> {
        let declared = self.declared[position];
        let sql_type = sql_type.or(declared).map_or_else(|| (self.type_of)(position), Ok)?;
        Ok(Selection { position, declared, column: Column::new(self.names[position], sql_type) })
    }

    /// Returns the script's input columns, and which of them are large.
    fn pick_arguments(
        &mut self,
        script: &str,
        input: &Columns,
        positions: &[usize],
    ) -> Result<(Vec<Column>, Vec<usize>)> {
        if let Some(parameters) = input.fixed() {
            ensure!(
                parameters.len() == positions.len(),
                "{script} takes {} ({input}), but would get {}: {}; choose them with {}",
                counted(parameters.len() as u64, "argument"),
                positions.len(),
                listed(positions.iter().map(|&position| self.names[position])),
                self.choices.interface.option("args"),
            );
            self.fixed_arguments = parameters.len();
        }
        let large = self.find_all("large_args", &self.choices.large_args)?;
        if let Some(&unused) = large.iter().find(|position| !positions.contains(position)) {
            bail!("the large column {} is no argument", quoted(self.names[unused]));
        }
        let (mut parameters, mut large_parameters) = (Vec::new(), Vec::new());
        for (index, &position) in positions.iter().enumerate() {
            let fixed = input.fixed().map(|parameters| &parameters[index]);
            let mut sql_type = fixed.map(|parameter| parameter.sql_type);
            if large.contains(&position) {
                sql_type = Some(Metadata::large_value_type());
                large_parameters.push(index);
            }
            let selection = self.selection(position, sql_type)?;
            let name = &fixed.unwrap_or(&selection.column).name;
            parameters.push(Column::new(name, selection.column.sql_type));
            self.selections.push(selection);
        }
        Ok((parameters, large_parameters))
    }

    fn pick(&mut self, position: usize) -> Result<usize> {
        let selection = self.selection(position, None)?;
        Ok(self.selections.iter().position(|other| *other == selection).unwrap_or_else(|| {
            self.selections.push(selection);
            self.selections.len() - 1
        }))
    }

    fn pick_all(&mut self, positions: &[usize]) -> Result<Vec<usize>> {
        positions.iter().map(|&position| self.pick(position)).collect()
    }

    /// Text that is also an argument is ordered as the script will see it.
    fn sort_keys(&mut self, terms: &[OrderTerm]) -> Result<Vec<SortKey>> {
        let keys = terms.iter().map(|&OrderTerm { ref column, options }| {
            let column = self.find("order_by", column)?;
            let is_undeclared = self.declared[column].is_none();
            let is_text = is_undeclared && (self.type_of)(column)? == SqlType::TEXT;
            let mut arguments = self.selections[..self.fixed_arguments].iter();
            Ok(match arguments.position(|argument| is_text && argument.position == column) {
                Some(position) => SortKey { position, options, numbers: None },
                None => {
                    let numbers = self.choices.numbers.filter(|_| is_undeclared);
                    SortKey { position: self.pick(column)?, options, numbers }
                }
            })
        });
        keys.collect()
    }
}
