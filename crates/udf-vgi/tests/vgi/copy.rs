//! The rows that wait for `COPY TO`.

use std::sync::Arc;

use arrow_array::Int64Array;
use arrow_schema::SchemaRef;
use parking_lot::Mutex;
use udf_vgi::catalog::{CopyTo, Database};
use udf_vgi::records::*;
use udf_vgi::table::{Batches, Call, Signature};
use udf_vgi::{Result, Worker};

use crate::wire::{Answer, answers, codec, column, packed, result, stream};

/// Notes the size of each batch that it is to write.
#[derive(Clone, Default)]
struct Sizes(Arc<Mutex<Vec<usize>>>);

impl CopyTo for Sizes {
    fn signature(&self) -> Signature {
        Signature::new("sizes", "")
    }

    fn write(&self, _: &Call, _: &str, _: SchemaRef, rows: Batches) -> Result<()> {
        for batch in rows {
            self.0.lock().push(batch?.num_rows());
        }
        Ok(())
    }
}

/// One statement, which may keep 1 MiB.
struct Statement {
    worker: Worker,
    execution_id: Vec<u8>,
    written: Sizes,
}

const FUNCTION: &str = "copy_sizes";

impl Statement {
    fn begin() -> Self {
        let written = Sizes::default();
        let database = Database::new("db").copy_to(written.clone()).max_copy_bytes(1 << 20);
        let worker = Worker::new(database);
        let bind_call = BindRequest {
            function_name: FUNCTION.into(),
            input_schema: Some(column("n", Int64Array::from(vec![0])).schema()),
            copy_to: Some(CopyToContext::default()),
            ..Default::default()
        };
        let init = packed("init", &InitRequest { bind_call, ..Default::default() });
        let [header, _] = answers(&worker, &[init, stream(&[])]);
        let header = codec().write_batch(&header.batches[0]).unwrap();
        let execution_id = codec().decode::<GlobalInitResponse>(&header).unwrap().execution_id;
        Self { worker, execution_id, written }
    }

    fn send(&self, rows: i64) -> Answer {
        let process = TableBufferingProcessRequest {
            function_name: FUNCTION.into(),
            execution_id: self.execution_id.clone(),
            input_batch: column("n", Int64Array::from_iter_values(0..rows)),
            ..Default::default()
        };
        let [answer] = answers(&self.worker, &[packed("table_buffering_process", &process)]);
        answer
    }

    /// Ends with the state that `last` has answered.
    fn end(&self, last: &Answer) -> Answer {
        let combine = TableBufferingCombineRequest {
            function_name: FUNCTION.into(),
            execution_id: self.execution_id.clone(),
            state_ids: vec![result::<TableBufferingProcessResult>(last).state_id],
            ..Default::default()
        };
        let [answer] = answers(&self.worker, &[packed("table_buffering_combine", &combine)]);
        answer
    }
}

#[test]
fn rows_past_the_limit_are_refused_and_not_kept() {
    let copy = Statement::begin();
    copy.send(100_000);
    copy.send(100_000).assert_failed("over the limit of 1 MiB (max_copy_bytes)");
    assert_eq!(copy.end(&copy.send(5)).error(), None);
    assert_eq!(*copy.written.0.lock(), [100_000, 5]);
}

#[test]
fn nothing_is_written_if_the_client_knows_of_other_rows_than_were_kept() {
    let copy = Statement::begin();
    let first = copy.send(3);
    copy.send(3);
    copy.end(&first).assert_failed("not those that were sent");
    assert!(copy.written.0.lock().is_empty());
}
