//! Each format, read and written.

use std::fs::File;
use std::sync::Arc;

use arrow_array::builder::{Int32Builder, ListBuilder};
use arrow_array::{ArrayRef, Float32Array, Int64Array, RecordBatch, StringArray};
use parquet::data_type::{Int96, Int96Type};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::support::Folder;

const TYPES: &str = "--types 'b BOOLEAN, n DECIMAL(30,2), s DECIMAL(4,1), f DOUBLE, c CHAR(3), \
    d DATE, t TIMESTAMP(0), l TIMESTAMP(9) WITH LOCAL TIME ZONE, y INTERVAL YEAR TO MONTH, \
    i INTERVAL DAY TO SECOND, h HASHTYPE(2 BYTE), g GEOMETRY(4326)'";
const EVERY_TYPE: &str = "b,n,s,f,c,d,t,l,y,i,h,g,v\n\
    true,1234567890123456789012345678.90,-1.5,0.1,a,0001-01-01,9999-12-31 23:59:59,\
    2026-01-02 03:04:05.123456789,-1-2,-3 04:05:06.789,beef,POINT (1 2),\"tab\t\"\"é\"\"\n\\\"\n\
    \"\",,,,,,,,,,,,\n";

#[test]
fn every_type_survives_every_format() {
    let folder = Folder::with("in.csv", EVERY_TYPE);
    let expected = folder.udf(&format!("run echo in.csv {TYPES}")).output();
    assert!(expected.contains("true,1234567890123456789012345678.90,-1.5,0.1,a  ,0001-01-01,"));
    for format in ["csv", "tsv", "jsonl", "parquet", "arrow", "arrows"] {
        let name = format!("out.{}", format.to_uppercase());
        assert_eq!(folder.udf(&format!("run echo in.csv {TYPES} -o {name}")).output(), "");
        assert_eq!(folder.udf(&format!("run echo {name} {TYPES}")).output(), expected, "{format}");
        let piped = folder.udf(&format!("run echo in.csv {TYPES} --format {format}")).stdout;
        assert_eq!(folder.pipe(piped, &format!("run echo {TYPES}")).output(), expected, "{format}");
    }
}

#[test]
fn a_file_without_rows_keeps_its_columns() {
    let folder = Folder::with("in.csv", "a,b\n");
    for name in ["out.parquet", "out.arrow", "out.tsv"] {
        folder.udf(&format!("run echo in.csv -o {name}")).output();
        assert_eq!(folder.udf(&format!("run echo {name}")).output(), "a,b\n");
    }
}

#[test]
fn typed_columns_lose_nothing_and_only_used_ones_need_a_type() {
    let mut lists = ListBuilder::new(Int32Builder::new());
    lists.extend([Some([Some(1)]), None]);
    let columns: [(_, ArrayRef); _] = [
        ("list", Arc::new(lists.finish())),
        ("n", Arc::new(Int64Array::from(vec![9_007_199_254_740_993, i64::MIN]))),
        ("f", Arc::new(Float32Array::from(vec![0.5, f32::NAN]))),
        ("s", Arc::new(StringArray::from(vec!["", "x"]))),
    ];
    let folder = Folder::new();
    folder.write_parquet("in.parquet", RecordBatch::try_from_iter(columns));
    assert_eq!(
        folder.udf("run echo in.parquet --args s,f,n --format jsonl").output(),
        "{\"s\":null,\"f\":0.5,\"n\":9007199254740993}\n\
         {\"s\":\"x\",\"f\":null,\"n\":-9223372036854775808}\n"
    );
    folder.udf("run echo in.parquet").fails_with("column \"list\"");
    folder.udf("run total in.parquet --args n").fails_with("row 2, column \"n\"");
}

#[test]
fn int96_timestamps_never_wrap() {
    let echo = |julian_day: u32, nanos: u32| {
        let folder = Folder::new();
        let schema = Arc::new(parse_message_type("message m { required int96 t; }").unwrap());
        let file = File::create(folder.path("in.parquet")).unwrap();
        let mut writer = SerializedFileWriter::new(file, schema, Arc::default()).unwrap();
        let mut group = writer.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        let value = Int96::from(vec![nanos, 0, julian_day]);
        column.typed::<Int96Type>().write_batch(&[value], None, None).unwrap();
        column.close().and_then(|()| group.close()).and_then(|_| writer.close()).unwrap();
        folder.udf("run echo in.parquet")
    };
    assert_eq!(echo(2_440_588, 1).output(), "t\n1970-01-01 00:00:00.000000001\n");
    assert_eq!(echo(5_373_484, 1_000).output(), "t\n9999-12-31 00:00:00.000001\n");
    echo(5_373_484, 1).fails_with("column \"t\" has both nanoseconds and years outside");
    echo(100_000_000, 0).fails_with("row 1, column \"t\"");
}

#[test]
fn json_keys_get_the_type_that_holds_all_their_values() {
    let file = r#"{"id":123456789012345678901234567890,"x":1,"zip":"01234","fine":0.12345678901234567891}

        {"x":2.5,"id":-1,"late":true,"nested":{"a":[1]},"zip":5}"#;
    assert_eq!(
        Folder::with("in.jsonl", file).udf("run echo in.jsonl --format jsonl").output(),
        concat!(
            r#"{"id":123456789012345678901234567890,"x":1.0,"zip":"01234","#,
            r#""fine":0.12345678901234567891,"late":null,"nested":null}"#,
            "\n",
            r#"{"id":-1,"x":2.5,"zip":"5","fine":null,"late":true,"nested":"{\"a\":[1]}"}"#,
            "\n"
        )
    );
}

#[test]
fn json_keys_may_come_in_any_order_and_lines_end_in_any_way() {
    for end in ["\n", "\r\n", "\r"] {
        let file =
            [r#"{"a":1,"b":"x"}"#, r#"{"b":"\"y\u00e9","a":2}"#, r#"{"c":3,"a":4}"#].join(end);
        let output = Folder::with("in.jsonl", file).udf("run echo in.jsonl --args c,b").output();
        assert_eq!(output, "c,b\n,x\n,\"\"\"yé\"\n3,\n");
    }
}

#[test]
fn bad_json_is_named_by_its_line() {
    for (file, cause) in [
        ("{\"x\":1}\n\n{\"x\":\"one\"}\n", "line 3, column \"x\""),
        ("{\"x\":1}\n{\"x\":2,}\n", "line 2 is not one JSON object"),
        ("{\"x\":1} {\"x\":2}\n", "line 1 is not one JSON object"),
        ("{\"x\":1,\"x\":2}\n", "line 1 has the key \"x\" twice"),
        ("[{\"x\":1}]\n", "line 1 starts a JSON array"),
    ] {
        Folder::with("in.jsonl", file).udf("run checked_sqrt in.jsonl").fails_with(cause);
    }
}

#[test]
fn a_repeated_name_loses_no_column() {
    let output = Folder::new().pipe("a\nx\n", "run echo --keep a --format jsonl").output();
    assert_eq!(output, "{\"a\":\"x\",\"a_2\":\"x\"}\n");
}

#[test]
fn a_cut_binary_file_is_refused() {
    for (format, cause) in [("parquet", "Parquet"), ("arrow", "Arrow"), ("arrows", "Arrow")] {
        let folder = Folder::new();
        let whole = folder.pipe("a\nx\n", &format!("run echo --format {format}")).stdout;
        let cut = &whole[..whole.len() - 20];
        folder.pipe(cut, "run echo").fails_with(&format!("not a whole {cause} file"));
    }
}
