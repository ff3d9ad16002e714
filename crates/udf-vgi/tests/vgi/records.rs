//! Each version's layouts, and the choice between them.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{BinaryArray, Int64Array, RecordBatch, StringArray};
use arrow_schema::DataType;
use udf_vgi::records::*;
use udf_vgi::{Codec, Reply, Request, Result, Service, Version, Worker};

use crate::wire::{answers, column, nothing, request, stream};

const VERSIONS: [Version; 3] = *Version::ALL.as_array().unwrap();

fn names<R: Record>() -> [Vec<String>; 3] {
    VERSIONS.map(|version| {
        let row = Codec::new(version).row(&R::default()).unwrap();
        row.schema().fields().iter().map(|field| field.name().clone()).collect()
    })
}

#[test]
fn each_version_has_its_own_fields() {
    assert_eq!(names::<FunctionInfo>().map(|names| names.len()), [36, 41, 42]);
    assert_eq!(names::<BindRequest>().map(|names| names.len()), [14, 15, 15]);
    assert_eq!(names::<TableInfo>().map(|names| names.len()), [24, 21, 21]);
    assert_eq!(names::<CatalogAttachResult>().map(|names| names.len()), [17, 17, 18]);
    assert_eq!(
        names::<SchemaInfo>().map(|names| names[2..].join(" ")),
        [
            "attach_opaque_data name estimated_object_count",
            "attach_opaque_data path estimated_object_count",
            "path estimated_object_count",
        ]
    );
    let arguments = |version| {
        let row = Codec::new(version).row(&FunctionInfo::default()).unwrap();
        row["arguments"].data_type().clone()
    };
    assert_eq!(arguments(Version::V2_0), DataType::Binary);
    let dictionary = DataType::Dictionary(DataType::Int32.into(), DataType::Binary.into());
    assert_eq!(arguments(Version::V2_2), dictionary);
}

#[test]
fn a_record_comes_back_without_the_fields_that_its_version_lacks() {
    let value = column("value", Int64Array::from(vec![7]));
    let function = FunctionInfo {
        name: "f".into(),
        schema_path: vec!["main".into()],
        tags: [("k".into(), "v".into())].into(),
        arguments: value.schema(),
        stability: Some(FunctionStability::ConsistentWithinQuery),
        examples: vec![FunctionExample { sql: "SELECT f(1)".into(), ..Default::default() }; 2],
        max_workers: Some(3),
        supported_expression_filters: vec!["contains".into()],
        parameter_default_values: Some(value.clone()),
        input_rows_per_call: Some(5),
        ..Default::default()
    };
    let attached = |function| CatalogAttachResult {
        settings: vec![SettingSpec { default_value: Some(value.clone()), ..Default::default() }],
        global_functions: vec![function],
        ..Default::default()
    };
    for version in VERSIONS {
        let mut kept = function.clone();
        kept.supported_expression_filters.retain(|_| version == Version::V1_4);
        kept.parameter_default_values.take_if(|_| version == Version::V1_4);
        kept.input_rows_per_call.take_if(|_| version < Version::V2_2);
        let codec = Codec::new(version);
        let bytes = codec.encode(&attached(function.clone())).unwrap();
        assert_eq!(codec.decode::<CatalogAttachResult>(&bytes).unwrap(), attached(kept));
    }
}

#[test]
fn what_a_record_cannot_hold_is_an_error_that_names_it() {
    let codec = Codec::new(Version::V1_4);
    let nested = SchemaInfo { path: vec!["a".into(), "b".into()], ..Default::default() };
    assert!(codec.encode(&nested).unwrap_err().to_string().contains("needs version 2.0"));

    let version = |values: Vec<Option<i64>>| column("version", Int64Array::from(values));
    for (batch, message) in [
        (nothing(), ".version: it is missing"),
        (version(vec![None]), ".version: it is null"),
        (version(vec![Some(1); 2]), " has 2 rows, but must have one"),
        (
            column("version", StringArray::from(vec!["1"])),
            ".version: it is Utf8, but must be Int64",
        ),
    ] {
        let error = codec.decode::<CatalogVersionResponse>(&stream(&[batch])).unwrap_err();
        assert_eq!(error.to_string(), format!("CatalogVersionResponse{message}"));
    }
}

/// Has every schema that it is asked for.
struct AnySchema;

impl Service for AnySchema {
    fn call(&self, request: &Request<'_>) -> Result<Reply> {
        match request.method() {
            Method::CatalogSchemaGet => {
                request.items(&[SchemaInfo { path: request.schema_path()?, ..Default::default() }])
            }
            _ => Err(request.not_implemented()),
        }
    }
}

#[test]
fn one_connection_is_answered_in_each_requests_version() {
    let schema = SchemaInfo { path: vec!["main".into()], ..Default::default() };
    let asking = |version, stated| {
        let parameters = Codec::new(version).row(&schema).unwrap();
        request("catalog_schema_get", parameters, &[("vgi_rpc.protocol_version", stated)])
    };
    let [old, middle, new] = VERSIONS;
    let requests = [asking(old, "1.4.0"), asking(middle, "2.0.13"), asking(new, "2.2.0")];
    for (answer, version) in answers::<3>(&Worker::new(AnySchema), &requests).iter().zip(VERSIONS) {
        let (codec, result) = (Codec::new(version), answer.batches[0]["result"].as_binary::<i32>());
        let items = codec.decode::<ItemsResponse>(result.value(0)).unwrap().items;
        assert_eq!(items, [codec.encode(&schema).unwrap()]);
    }
}

#[test]
fn other_versions_protocols_and_methods_are_refused_by_name() {
    let version = |text| vec![("vgi_rpc.protocol_version", text)];
    let (mismatch, lacking) = (Some("protocol_version_mismatch"), Some("method_not_implemented"));
    let other = vec![("vgi_rpc.protocol", "vgi.v3")];
    for (method, metadata, kind, cause) in [
        (
            "bind",
            version("2.1.0"),
            mismatch,
            "2.1.0 of the VGI protocol, but this worker speaks 1.4, 2.0, 2.2",
        ),
        ("bind", version("2.20.0"), mismatch, "version 2.20.0"),
        ("new_method", version("3.0.0"), mismatch, "version 3.0.0"),
        ("bind", vec![], mismatch, "names no version"),
        ("bind", other, Some("protocol_not_supported"), "not \"vgi.v3\""),
        ("bind", version("2.0.0"), lacking, "\"bind\""),
        ("aggregate_window", version("2.0.0"), lacking, "\"aggregate_window\""),
        ("__describe__", vec![], lacking, "\"__describe__\""),
        ("catalog_schema_get", version("2.0.0"), None, "path of catalog_schema_get: it is Binary"),
    ] {
        let path = Arc::new(BinaryArray::from_iter_values(["main"]));
        let parameters = RecordBatch::try_from_iter([("path", path as _)]).unwrap();
        let [answer] = answers(&Worker::new(AnySchema), &[request(method, parameters, &metadata)]);
        answer.assert_failed(cause);
        assert_eq!(answer.logs[0].get("vgi_rpc.error_kind").map(String::as_str), kind);
    }
}
