//! Formats for `COPY ... FROM` and `COPY ... TO`.

use std::iter;
use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};

use super::write::conform;
use crate::records::TableBufferingProcessRequest;
use crate::records::{BindRequest, CopyFromFormatInfo, GlobalInitResponse};
use crate::records::{InitRequest, TableBufferingCombineRequest, TableBufferingCombineResult};
use crate::records::{TableBufferingDestructorRequest, TableBufferingDestructorResult};
use crate::scratch::Scratch;
use crate::spool::{self, Spool};
use crate::table::{
    Batches, Call, Scan, SecretLookup, Signature, Source, TableFunction, ask_for_secrets,
};
use crate::{Codec, Message, Method, Reply, Request, Result};

const HANDLER_PREFIX: &str = "copy_";

/// Reads files for `COPY table FROM 'path' (FORMAT 'alias.name', option value)`.
pub trait CopyFrom: Send + Sync + 'static {
    /// The format's name, and its options as named parameters.
    fn signature(&self) -> Signature;

    /// The secrets that reading this path needs from the client.
    fn secrets(&self, _call: &Call, _path: &str) -> Result<Vec<SecretLookup>> {
        Ok(Vec::new())
    }

    /// The rows at `path`, which is the client's word: confine it. They go into `columns` by position, and are converted
    /// where that changes no value.
    fn read(&self, call: &Call, path: &str, columns: SchemaRef) -> Result<Batches>;
}

/// Writes files for `COPY ... TO 'path' (FORMAT 'alias.name', option value)`.
pub trait CopyTo: Send + Sync + 'static {
    /// The format's name, and its options as named parameters.
    fn signature(&self) -> Signature;

    /// The secrets that writing this path needs from the client.
    fn secrets(&self, _call: &Call, _path: &str) -> Result<Vec<SecretLookup>> {
        Ok(Vec::new())
    }

    /// Writes all rows, in the query's order. It is called once, after the query has succeeded; until then the worker
    /// keeps the rows in the temporary folder, up to a [limit](super::Database::max_copy_bytes).
    /// The path is the client's word: confine it.
    fn write(&self, call: &Call, path: &str, columns: SchemaRef, rows: Batches) -> Result<()>;
}

/// Adds a direction of the format whose function has this signature. To a client, both directions are one format.
pub(super) fn declare(formats: &mut Vec<CopyFromFormatInfo>, handler: &Signature, direction: &str) {
    let mut format = CopyFromFormatInfo {
        format_name: handler.name[HANDLER_PREFIX.len()..].into(),
        handler: handler.name.clone(),
        options: handler.parameters(),
        direction: direction.into(),
        description: handler.description.clone(),
        ordered: direction == "to",
        ..Default::default()
    };
    if let Some(other) = formats.extract_if(.., |other| other.handler == handler.name).next() {
        assert!(
            ![direction, "both"].contains(&&*other.direction),
            "two formats have the name {:?}",
            format.format_name
        );
        let more = format
            .options
            .fields()
            .iter()
            .filter(|option| other.options.index_of(option.name()).is_err());
        format.options = Arc::new(Schema::new(
            other.options.fields().iter().chain(more).cloned().collect::<Vec<_>>(),
        ));
        format.description = format!("{} {}", other.description, format.description);
        (format.direction, format.ordered) = ("both".into(), true);
    }
    formats.push(format);
}

fn handler(mut format: Signature) -> Signature {
    format.name.insert_str(0, HANDLER_PREFIX);
    format
}

/// The table function that a client calls for `COPY FROM`.
pub(super) struct Import<F>(pub(super) Arc<F>);

impl<F: CopyFrom> TableFunction for Import<F> {
    fn signature(&self) -> Signature {
        handler(self.0.signature())
    }

    fn secrets(&self, call: &Call) -> Result<Vec<SecretLookup>> {
        call.copy_from.as_ref().map_or(Ok(Vec::new()), |copy| self.0.secrets(call, &copy.file_path))
    }

    fn bind(&self, call: &Call) -> Result<Box<dyn Source>> {
        let copy = call.copy_from.clone().ok_or("this function is only for COPY FROM")?;
        Ok(Box::new(Imported {
            format: self.0.clone(),
            call: call.clone(),
            path: copy.file_path,
            columns: copy.expected_schema,
        }))
    }
}

struct Imported<F> {
    format: Arc<F>,
    call: Call,
    path: String,
    columns: SchemaRef,
}

impl<F: CopyFrom> Source for Imported<F> {
    fn columns(&self) -> SchemaRef {
        self.columns.clone()
    }

    fn scan(&self, _scan: &mut Scan) -> Result<Batches> {
        let (rows, columns) =
            (self.format.read(&self.call, &self.path, self.columns())?, self.columns());
        Ok(Box::new(rows.map(move |batch| conform(&batch?, &columns))))
    }
}

/// The buffering function that a client calls for `COPY TO`.
pub(super) struct Export {
    format: Box<dyn CopyTo>,
    pub(super) signature: Signature,
}

impl Export {
    pub(super) fn new(format: impl CopyTo) -> Self {
        Self { signature: handler(format.signature()), format: Box::new(format) }
    }

    /// `limit` bounds the rows that wait for one `COPY`.
    pub(super) fn answer(&self, request: &Request, limit: u64) -> Result<Reply> {
        let codec = request.codec();
        match request.method() {
            Method::Bind => {
                let bind: BindRequest = request.record()?;
                let (call, path, _) = self.statement(&bind, codec)?;
                request.reply(
                    &ask_for_secrets(&bind, self.format.secrets(&call, &path)?).unwrap_or_default(),
                )
            }
            Method::Init => {
                let init: InitRequest = request.record()?;
                // Later requests bring only this id. Clients log it, and the bind may hold secrets.
                let execution_id = match init.execution_id {
                    Some(id) => id,
                    None => {
                        let scratch = Scratch::create(request)?;
                        [scratch.id(), &scratch.seal(&codec.encode(&init.bind_call)?)?].concat()
                    }
                };
                let header = GlobalInitResponse { execution_id, opaque_data: None, max_workers: 1 };
                request.stream(&header, init.output_schema, |_: Message| Ok(None))
            }
            Method::TableBufferingProcess => {
                let process: TableBufferingProcessRequest = request.record()?;
                let (scratch, _) = execution(&process.execution_id)?;
                spool::store(request, &scratch, &process.input_batch, limit, "max_copy_bytes")
            }
            Method::TableBufferingCombine => {
                let combine: TableBufferingCombineRequest = request.record()?;
                let (scratch, sealed) = execution(&combine.execution_id)?;
                let (call, path, columns) =
                    self.statement(&codec.decode(&scratch.unseal(sealed)?)?, codec)?;
                let spool = Spool::open(&scratch, spool::rows_in(&combine.state_ids)?, codec)?;
                let rows = replay(spool, columns.clone());
                self.format.write(&call, &path, columns, rows)?;
                request.reply(&TableBufferingCombineResult::default())
            }
            Method::TableBufferingDestructor => {
                execution(&request.record::<TableBufferingDestructorRequest>()?.execution_id)?
                    .0
                    .remove()?;
                request.reply(&TableBufferingDestructorResult::default())
            }
            _ => Err(request.not_implemented()),
        }
    }

    fn statement(&self, bind: &BindRequest, codec: Codec) -> Result<(Call, String, SchemaRef)> {
        let copy = bind.copy_to.as_ref().zip(bind.input_schema.clone());
        let (copy, columns) = copy.ok_or("this function is only for COPY TO")?;
        Ok((Call::of_bind(bind, &self.signature, codec)?, copy.file_path.clone(), columns))
    }
}

/// The folder of an execution, and its sealed bind.
fn execution(id: &[u8]) -> Result<(Scratch, &[u8])> {
    let (scratch, sealed) = id.split_at(Scratch::ID_BYTES.min(id.len()));
    Ok((Scratch::open(scratch)?, sealed))
}

fn replay(mut spool: Spool, columns: SchemaRef) -> Batches {
    Box::new(iter::from_fn(move || {
        spool.has_more().then(|| conform(&spool.next_batch()?, &columns))
    }))
}
