//! One Parquet file: its columns, row groups and statistics.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use arrow_ord::sort::sort;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ProjectionMask};
use parquet::basic::{ConvertedType, LogicalType, Type};
use parquet::file::metadata::{KeyValue, RowGroupMetaData};
use parquet::schema::types::{self, ColumnDescriptor};
use udf_vgi::Result;
use udf_vgi::table::ColumnStatistics;

use crate::alter::Notes;

const BATCH_ROWS: usize = 16_384;
/// The key in a footer that says which columns are geometry.
const GEOPARQUET: &str = "geo";

pub(crate) struct ParquetFile {
    pub(crate) file: File,
    pub(crate) columns: SchemaRef,
    metadata: ArrowReaderMetadata,
}

impl ParquetFile {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        let metadata = ArrowReaderMetadata::load(&file, Default::default())?;
        let leaves = metadata.parquet_schema().columns();
        if let Some(leaf) =
            leaves.iter().find(|leaf| leaf.converted_type() == ConvertedType::INTERVAL)
        {
            return Err(format!(
                "the column {} is an INTERVAL, whose months would be lost",
                leaf.path()
            )
            .into());
        }
        let with_uuid = |column: &Field| {
            let is_uuid = |leaf: &ColumnDescriptor| {
                leaf.path().parts() == [column.name().as_str()]
                    && leaf.logical_type_ref() == Some(&LogicalType::Uuid)
            };
            let mut column = column.clone();
            if *column.data_type() == DataType::FixedSizeBinary(16)
                && leaves.iter().any(|leaf| is_uuid(leaf))
            {
                column
                    .metadata_mut()
                    .insert("ARROW:extension:name".to_owned(), "arrow.uuid".to_owned());
            }
            column
        };
        let columns: Vec<_> =
            metadata.schema().fields().iter().map(|column| with_uuid(column)).collect();
        let columns =
            Arc::new(Schema::new_with_metadata(columns, metadata.schema().metadata().clone()));
        Ok(Self { file, columns, metadata })
    }

    /// Whether writing its rows again keeps every column's type. Arrow has no word for some, such as UUID and JSON.
    pub(crate) fn survives_rewriting(&self) -> bool {
        let schema = self.metadata.parquet_schema();
        has_plain_groups(schema.root_schema())
            && !self.columns.metadata().contains_key(GEOPARQUET)
            && schema.columns().iter().all(|leaf| is_plain(leaf))
    }

    /// What other programs have noted in the footer.
    pub(crate) fn foreign_footer(&self) -> Vec<KeyValue> {
        let footer = self.metadata.metadata().file_metadata().key_value_metadata();
        let is_foreign =
            |entry: &&KeyValue| ![ARROW_SCHEMA_META_KEY, Notes::KEY].contains(&&*entry.key);
        footer.into_iter().flatten().filter(is_foreign).cloned().collect()
    }

    pub(crate) fn groups(&self) -> &[RowGroupMetaData] {
        self.metadata.metadata().row_groups()
    }

    /// The number of each row group's first row, and then the number of rows.
    pub(crate) fn starts(&self) -> Vec<i64> {
        let ends = self.groups().iter().scan(0, |end, group| {
            *end += group.num_rows();
            Some(*end)
        });
        [0].into_iter().chain(ends).collect()
    }

    pub(crate) fn read(&self, group: usize, columns: &[usize]) -> Result<ParquetRecordBatchReader> {
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(
            self.file.try_clone()?,
            self.metadata.clone(),
        );
        let columns = ProjectionMask::roots(reader.parquet_schema(), columns.iter().copied());
        Ok(reader
            .with_row_groups(vec![group])
            .with_projection(columns)
            .with_batch_size(BATCH_ROWS)
            .build()?)
    }

    /// What holds for a column in all these row groups.
    pub(crate) fn statistics(
        &self,
        name: &str,
        groups: &[RowGroupMetaData],
    ) -> Option<ColumnStatistics> {
        let converter = StatisticsConverter::try_new(
            name,
            self.metadata.schema(),
            self.metadata.parquet_schema(),
        )
        .ok()?;
        let (column, leaf) = (converter.arrow_field(), converter.parquet_column_index()?);
        let stored = |group: &'_ RowGroupMetaData| group.column(leaf).statistics().cloned();
        let nulls = |group: &RowGroupMetaData| stored(group)?.null_count_opt();
        let filled: Vec<_> = groups
            .iter()
            .filter(|group| nulls(group) != u64::try_from(group.num_rows()).ok())
            .collect();
        // Parquet's bounds leave out NaN, and its old ones compare bytes as signed.
        let has_bounds = !column.data_type().is_floating()
            && !matches!(column.data_type(), DataType::Dictionary(..))
            && filled
                .iter()
                .all(|group| stored(group).is_some_and(|stored| !stored.is_min_max_deprecated()));
        let sorted = |bounds: ArrayRef| {
            sort(&bounds, None).ok().filter(|bounds| bounds.null_count() == 0 && !bounds.is_empty())
        };
        let range = || {
            let mins = sorted(converter.row_group_mins(filled.iter().copied()).ok()?)?;
            let maxes = sorted(converter.row_group_maxes(filled.iter().copied()).ok()?)?;
            Some((mins.slice(0, 1), maxes.slice(maxes.len() - 1, 1)))
        };
        Some(ColumnStatistics {
            range: has_bounds.then(range).flatten(),
            may_have_nulls: groups.iter().any(|group| nulls(group) != Some(0)),
            may_have_values: !filled.is_empty(),
            ..ColumnStatistics::unknown(name)
        })
    }
}

/// VARIANT, for one, is a group that would come back as a struct.
fn has_plain_groups(node: &types::Type) -> bool {
    let kind = node.get_basic_info().logical_type_ref();
    node.is_primitive()
        || matches!(kind, None | Some(LogicalType::List | LogicalType::Map))
            && node.get_fields().iter().all(|field| has_plain_groups(field))
}

fn is_plain(leaf: &ColumnDescriptor) -> bool {
    use LogicalType::*;
    match leaf.logical_type_ref() {
        Some(Time(time)) => !time.is_adjusted_to_u_t_c,
        Some(other) => matches!(
            other,
            String | Decimal { .. } | Date | Timestamp { .. } | Integer { .. } | Float16 | Unknown
        ),
        None => {
            leaf.physical_type() != Type::INT96
                && !matches!(
                    leaf.converted_type(),
                    ConvertedType::JSON | ConvertedType::BSON | ConvertedType::ENUM
                )
        }
    }
}
