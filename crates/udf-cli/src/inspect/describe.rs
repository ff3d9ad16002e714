//! Puts frames into words, and keeps the books that this needs: each direction's schema and credit.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Write};

use anyhow::{Context, Result};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use udf_calls::{Limits, Role};
use udf_files::terminal::{Inert, counted};
use udf_session::names::payload::END_OF_DATA;
use udf_wire::{Batch, BatchHeader, BufferPool, DataSchema, Next, Payload, PayloadValue};

use super::event::Message;

/// The books of older directions are dropped past this, since a peer need never close its calls.
const MAX_DIRECTIONS: usize = 8192;
const MAX_LISTED: usize = 12;
const CELL_CHARACTERS: usize = 40;
const PAYLOAD_CHARACTERS: usize = 160;

/// All of its text is inert.
#[derive(Default)]
pub(super) struct Description {
    pub parts: Vec<String>,
    pub details: Vec<String>,
}

pub(super) struct Books {
    preview_rows: usize,
    /// By connection, stream, and whether the sender is the DB.
    directions: BTreeMap<(u32, u64, bool), Direction>,
    pool: BufferPool,
}

#[derive(Default)]
struct Direction {
    schema: Option<DataSchema>,
    credit: i64,
    has_had_batch: bool,
}

impl Books {
    pub(super) fn new(preview_rows: usize) -> Self {
        Self { preview_rows, directions: BTreeMap::new(), pool: BufferPool::default() }
    }

    fn direction(&mut self, connection: u32, stream: u64, sender: Role) -> &mut Direction {
        if self.directions.len() > MAX_DIRECTIONS {
            self.directions.pop_first();
        }
        self.directions.entry((connection, stream, sender == Role::Db)).or_default()
    }

    pub(super) fn describe(
        &mut self,
        connection: u32,
        sender: Role,
        message: &Message,
    ) -> Description {
        let (frame, mut words) = (&message.frame, Description::default());
        let stream = frame.stream_id;
        words.parts.extend(
            frame
                .server_capabilities
                .map(|it| format!("ServerCapabilities {}.{}", it.major, it.minor)),
        );
        words.parts.extend(frame.keep_alive.then(|| "KeepAlive".into()));
        words.parts.extend(
            frame.open_call.as_ref().map(|name| format!("OpenCall {}", cut(name, CELL_CHARACTERS))),
        );
        let (ends, payloads): (Vec<_>, Vec<_>) =
            frame.payloads.iter().partition(|it| it.name == END_OF_DATA);
        words.add_payloads(&payloads);
        match &frame.data_schema {
            Some(Ok(schema)) => {
                words.add_schema(schema);
                self.direction(connection, stream, sender).schema = Some(schema.clone());
            }
            Some(Err(error)) => {
                words.parts.push(format!("invalid schema ({})", cut(error, PAYLOAD_CHARACTERS)))
            }
            None => {}
        }
        if let Some(header) = &frame.batch {
            let direction = self.direction(connection, stream, sender);
            words.parts.push(direction.spend(header));
            let schema = direction.schema.clone();
            let preview = self.preview(schema, header, &message.bytes[message.body_start..]);
            words.details.extend(preview.unwrap_or_else(|error| {
                vec![format!("invalid: {}", cut(error, PAYLOAD_CHARACTERS))]
            }));
        }
        words.add_payloads(&ends);
        words.parts.extend(
            frame.next.map(|next| self.direction(connection, stream, sender.peer()).grant(next)),
        );
        if let Some(error) = &frame.error {
            words.parts.push(format!("Error {}", cut(&error.code, CELL_CHARACTERS)));
            words.details.push(cut(&error.message, 4 * PAYLOAD_CHARACTERS));
        }
        words.parts.extend(frame.close_call.then(|| "CloseCall".into()));
        words.parts.extend(frame.close_connection.then(|| "CloseConnection".into()));
        if frame.close_call {
            // The other direction's books stay for the frames that cross this close.
            self.directions.remove(&(connection, stream, sender == Role::Db));
        }
        words
    }

    fn preview(
        &self,
        schema: Option<DataSchema>,
        header: &BatchHeader,
        mut bytes: &[u8],
    ) -> Result<Vec<String>> {
        header.check(&Limits::default())?;
        let mut body = self.pool.body_for(header);
        while body.remaining() > 0 {
            let target = body.unfilled();
            std::io::Read::read_exact(&mut bytes, target)?;
            let count = target.len();
            body.advance(count);
        }
        let batch = schema.context("no schema is known")?.decode(
            header,
            body.finish(),
            &Limits::default(),
        )?;
        let options = FormatOptions::new().with_null("NULL");
        let columns =
            batch.columns.columns().iter().map(|array| ArrayFormatter::try_new(array, &options));
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        let row = |row| {
            let cells = columns.iter().map(|column| cut(column.value(row), CELL_CHARACTERS));
            format!("{}{}", ids_of(&batch, row), list(cells, " | "))
        };
        Ok((0..batch.rows().min(self.preview_rows)).map(row).collect())
    }
}

fn ids_of(batch: &Batch, row: usize) -> String {
    let ids = [("group", &batch.group_ids), ("row", &batch.row_ids)];
    let named = ids
        .into_iter()
        .filter_map(|(name, ids)| Some(format!("{name} {}", ids.as_ref()?.get(row)?)));
    let named = list(named.collect::<Vec<_>>().into_iter(), " ");
    if named.is_empty() { named } else { named + ": " }
}

impl Direction {
    fn spend(&mut self, header: &BatchHeader) -> String {
        let payment = if std::mem::replace(&mut self.has_had_batch, true) {
            self.credit = self.credit.saturating_sub_unsigned(header.cost());
            format!("credit {}", self.credit)
        } else {
            "free".into()
        };
        let ending = if header.ends_group() { ", ends its group" } else { "" };
        format!(
            "batch ({}, {}, {payment}{ending})",
            counted(header.rows() as u64, "row"),
            counted(header.cost(), "byte")
        )
    }

    fn grant(&mut self, Next { byte_budget, reset, row_id }: Next) -> String {
        self.credit = self.credit.saturating_add(byte_budget.into());
        let position = match row_id {
            _ if reset => format!(", seek to row {row_id}"),
            0 => String::new(),
            u64::MAX => ", releases all rows".into(),
            _ => format!(", releases rows before {row_id}"),
        };
        format!("Next (+{byte_budget}, credit {}{position})", self.credit)
    }
}

impl Description {
    fn add_payloads(&mut self, payloads: &[&Payload]) {
        let name = |payload: &Payload| cut(&payload.name, CELL_CHARACTERS);
        if !payloads.is_empty() {
            self.parts.push(list(payloads.iter().map(|payload| name(payload)), ", "));
        }
        for payload in payloads.iter().take(MAX_LISTED).filter(|payload| !payload.value.is_empty())
        {
            let value = match &payload.value {
                PayloadValue::Text(text) => cut(text, PAYLOAD_CHARACTERS),
                PayloadValue::Binary(bytes) => counted(bytes.len() as u64, "byte"),
            };
            self.details.push(format!("{} = {value}", name(payload)));
        }
    }

    fn add_schema(&mut self, schema: &DataSchema) {
        let fields = schema.columns().fields();
        self.parts.push(format!("schema ({})", counted(fields.len() as u64, "column")));
        let ids = [("group ids", schema.group_ids()), ("row ids", schema.row_ids())];
        let ids =
            ids.into_iter().filter_map(|(name, encoding)| Some(format!("{name} {:?}", encoding?)));
        let columns = fields.iter().map(|field| {
            format!(
                "{} {}",
                cut(field.name(), CELL_CHARACTERS),
                cut(field.data_type(), CELL_CHARACTERS)
            )
        });
        self.details.push(format!("schema = {}", list(ids.chain(columns), ", ")));
    }
}

fn list(mut items: impl Iterator<Item = String>, separator: &str) -> String {
    let mut shown: Vec<_> = items.by_ref().take(MAX_LISTED).collect();
    shown.extend(items.next().map(|_| "...".into()));
    shown.join(separator)
}

/// The start of a peer's text, made inert. Formatting stops there, however large the value is.
pub(super) fn cut(value: impl Display, characters: usize) -> String {
    struct Start(String, usize);

    impl Write for Start {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            text.chars().try_for_each(|character| {
                self.1 = self.1.checked_sub(1).ok_or(fmt::Error)?;
                self.0.write_char(character)
            })
        }
    }

    let mut start = Start(String::new(), characters);
    let rest = if write!(start, "{value}").is_ok() { "" } else { "..." };
    format!("{}{rest}", Inert(&start.0))
}
