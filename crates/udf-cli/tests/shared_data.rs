//! Apache's public test files, from the folder in `UDF_TEST_DATA`.

mod support;

use std::fs::{self, File};
use std::path::PathBuf;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{DataType, Field, FieldRef, Schema};
use arrow_select::concat::concat_batches;
use futures_util::{TryStreamExt, stream};
use udf_calls::calls::EchoStream;
use udf_calls::{CallExt, Config};
use udf_host::RunnerCommand;

use crate::support::{Folder, Outcome, UDF, parquet_batches, whole};

fn data(name: &str) -> PathBuf {
    let folder = std::env::var_os("UDF_TEST_DATA").expect("UDF_TEST_DATA names the test files");
    fs::canonicalize(PathBuf::from(folder).join(name)).unwrap_or_else(|it| panic!("{name}: {it}"))
}

/// Fails where Arrow's usual cast would give NULL.
fn cast(array: &ArrayRef, data_type: &DataType) -> ArrayRef {
    cast_with_options(array, data_type, &CastOptions { safe: false, ..Default::default() }).unwrap()
}

fn without_dictionaries(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Dictionary(_, values) => {
            let values = Field::new("", (**values).clone(), true).into();
            without_dictionaries(&values).data_type().clone()
        }
        DataType::List(item) => DataType::List(without_dictionaries(item)),
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(without_dictionaries).collect())
        }
        other => other.clone(),
    };
    (**field).clone().with_data_type(data_type).into()
}

#[tokio::test]
async fn arrow_streams_come_back_equal_on_the_socket_and_the_ring() {
    let paths: Vec<_> = fs::read_dir(data("arrow")).unwrap().map(|it| it.unwrap().path()).collect();
    assert_eq!(paths.len(), 32);
    let runner = RunnerCommand::new(UDF).arg("serve").spawn().await.unwrap();
    for ring in [false, true] {
        let client = runner.connect(Config { ring, ..Config::default() }).await.unwrap();
        for path in &paths {
            let reader = StreamReader::try_new(File::open(path).unwrap(), None).unwrap();
            let schema = reader.schema();
            let sent: Vec<_> = reader.map(Result::unwrap).collect();
            let input = stream::iter(sent.clone().into_iter().map(Ok));
            let mut echo = client.exchange(EchoStream, schema.clone(), input);
            let echoed = echo.schema().await.unwrap().unwrap();
            let received: Vec<RecordBatch> = echo.try_collect().await.unwrap();

            let fields: Vec<_> = schema.fields().iter().map(without_dictionaries).collect();
            assert_eq!(echoed.fields(), Schema::new(fields).fields(), "{path:?}");
            let sent = concat_batches(&schema, &sent).unwrap();
            let received = concat_batches(&echoed, &received).unwrap();
            assert_eq!(received.num_rows(), sent.num_rows(), "{path:?}");
            for (received, sent) in received.columns().iter().zip(sent.columns()) {
                assert_eq!(received, &cast(sent, received.data_type()), "{path:?}");
            }
        }
        assert_eq!(client.uses_ring(), ring);
    }
}

fn echo(folder: &Folder, name: &str) -> Outcome {
    folder.finish(folder.command("run echo -o out.arrow").arg(data(name)).spawn().unwrap())
}

fn echoed(name: &str) -> RecordBatch {
    let folder = Folder::new();
    echo(&folder, name).output();
    whole(FileReader::try_new(File::open(folder.path("out.arrow")).unwrap(), None).unwrap())
}

#[track_caller]
fn assert_equal_values(found: &RecordBatch, expected: &RecordBatch) {
    assert_ne!(expected.num_rows(), 0);
    assert_eq!(found.num_columns(), expected.num_columns());
    for (at, field) in expected.schema_ref().fields().iter().enumerate() {
        assert_eq!(found.schema_ref().field(at).name().trim(), field.name().trim());
        let (found, expected) = (cast(found.column(at), field.data_type()), expected.column(at));
        match expected.as_string_opt::<i32>() {
            Some(texts) => {
                let texts = texts.iter().map(|text| text.filter(|text| !text.is_empty()));
                assert!(texts.eq(found.as_string::<i32>()), "{field}");
            }
            None => assert_eq!(&found, expected, "{field}"),
        }
    }
}

#[test]
fn parquet_files_come_back_with_equal_values() {
    for name in ["alltypes_tiny_pages", "delta_encoding_optional_column", "int64_decimal"] {
        let name = format!("parquet/{name}.parquet");
        assert_equal_values(&echoed(&name), &whole(parquet_batches(&data(&name))));
    }
}

#[test]
fn csv_files_come_back_with_equal_values() {
    for name in ["aggregate_test_100.csv", "parquet/delta_encoding_optional_column_expect.csv"] {
        let open = || File::open(data(name)).unwrap();
        let format = arrow_csv::reader::Format::default().with_header(true);
        let (inferred, _) = format.infer_schema(open(), Some(0)).unwrap();
        let texts = inferred.fields().iter().map(|it| Field::new(it.name(), DataType::Utf8, true));
        let reader = arrow_csv::ReaderBuilder::new(Schema::new(texts.collect::<Vec<_>>()).into());
        let expected = whole(reader.with_format(format).build(open()).unwrap());
        assert_equal_values(&echoed(name), &expected);
    }
}

#[test]
fn what_exasol_cannot_hold_is_refused_by_column_name() {
    for name in ["nested_lists.snappy", "int96_from_spark"] {
        let folder = Folder::new();
        echo(&folder, &format!("parquet/{name}.parquet")).fails_with("column \"a\"");
        assert_eq!(folder.files(), [""; 0]);
    }
}
