//! A frame together with its batch.

use std::fmt;

use udf_wire::{Batch, DataSchema, ErrorPart, Frame, Next, Payload, Version};

pub(super) const END_OF_DATA: &str = "end_of_data";
pub(super) const REPLAY_FROM: &str = "replay_from";

/// A frame and the rows that follow it. Any parts can be combined, legally or not.
#[derive(Clone, Debug, Default)]
pub struct Message {
    /// The frame. Its batch header is made from `batch` on sending.
    pub frame: Frame,
    /// The rows.
    pub batch: Option<Batch>,
}

impl Message {
    /// A message without parts.
    pub fn on(stream_id: u64) -> Self {
        Frame { stream_id, ..Frame::default() }.into()
    }

    /// A message without parts, on stream 0.
    pub fn control() -> Self {
        Self::on(0)
    }

    /// A runner's first message.
    pub fn greeting(extensions: &[&str]) -> Self {
        Self::control()
            .version(2, 0)
            .text("high_level_name", "exasol.udf")
            .text("high_level_version", "2.0-dev")
            .extensions(extensions)
    }

    /// Adds `ServerCapabilities`.
    pub fn version(mut self, major: u32, minor: u32) -> Self {
        self.frame.server_capabilities = Some(Version { major, minor });
        self
    }

    /// Adds a list of extensions.
    pub fn extensions(self, names: &[&str]) -> Self {
        self.text("extensions", serde_json::Value::from(names).to_string())
    }

    /// Adds `KeepAlive`.
    pub fn keep_alive(mut self) -> Self {
        self.frame.keep_alive = true;
        self
    }

    /// Adds `OpenCall`.
    pub fn open(mut self, name: &str) -> Self {
        self.frame.open_call = Some(name.to_owned().into());
        self
    }

    /// Adds a payload of text.
    pub fn text(self, name: &str, value: impl AsRef<str>) -> Self {
        self.payloads([Payload::text(name.to_owned(), value.as_ref())])
    }

    /// Adds payloads.
    pub fn payloads(mut self, payloads: impl IntoIterator<Item = Payload>) -> Self {
        self.frame.payloads.extend(payloads);
        self
    }

    /// Takes the payloads of this name out.
    pub fn without(mut self, name: &str) -> Self {
        self.frame.payloads.retain(|payload| payload.name != name);
        self
    }

    /// Adds `DataSchema`.
    pub fn schema(mut self, schema: &DataSchema) -> Self {
        self.frame.data_schema = Some(Ok(schema.clone()));
        self
    }

    /// Adds the `DataSchema` of these rows, with plain ids if they have any.
    pub fn schema_of(mut self, rows: &Batch) -> Self {
        self.frame.data_schema = Some(super::wire::plain_schema(rows));
        self
    }

    /// Adds rows, in the last schema that was sent on the stream.
    pub fn batch(self, batch: &Batch) -> Self {
        Self { batch: Some(batch.clone()), ..self }
    }

    /// Ends the sender's direction.
    pub fn end_of_data(self) -> Self {
        self.text(END_OF_DATA, "")
    }

    /// Answers a seek.
    pub fn replay_from(self, row_id: u64) -> Self {
        self.text(REPLAY_FROM, row_id.to_string())
    }

    /// Adds `Next`.
    pub fn next(mut self, next: Next) -> Self {
        self.frame.next = Some(next);
        self
    }

    /// Grants credit.
    pub fn grant(self, byte_budget: u32) -> Self {
        self.next(Next { byte_budget, ..Next::default() })
    }

    /// Asks for the data again from a row on, and grants credit.
    pub fn seek(self, row_id: u64, byte_budget: u32) -> Self {
        self.next(Next { byte_budget, reset: true, row_id })
    }

    /// Adds `Error`.
    pub fn error(mut self, code: &str, message: &str) -> Self {
        self.frame.error = Some(ErrorPart { code: code.into(), message: message.into() });
        self
    }

    /// Adds `CloseCall`.
    pub fn close(mut self) -> Self {
        self.frame.close_call = true;
        self
    }

    /// Adds `CloseConnection`.
    pub fn close_connection(mut self) -> Self {
        self.frame.close_connection = true;
        self
    }

    /// Whether it has a payload of this name.
    pub fn has(&self, name: &str) -> bool {
        self.frame.payloads.iter().any(|payload| payload.name == name)
    }
}

impl From<Frame> for Message {
    fn from(frame: Frame) -> Self {
        Self { frame, batch: None }
    }
}

/// One line that names the parts. It leaves out payloads' values, which may hold passwords.
impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let frame = &self.frame;
        let mark = |is_set: bool, text: &str| is_set.then(|| text.to_owned());
        let names = frame.payloads.iter().take(8).map(|payload| format!("{:.40}", payload.name));
        let names = names.collect::<Vec<_>>().join(", ");
        let parts = [
            frame
                .server_capabilities
                .map(|v| format!("ServerCapabilities({}.{})", v.major, v.minor)),
            mark(frame.keep_alive, "KeepAlive"),
            frame.open_call.as_ref().map(|name| format!("OpenCall({name:.40})")),
            mark(!frame.payloads.is_empty(), &format!("Payloads({names})")),
            mark(frame.data_schema.is_some(), "DataSchema"),
            frame.batch.as_ref().map(|header| {
                let end = if header.ends_group() { ", ends its group" } else { "" };
                format!("Batch({} rows, {} bytes{end})", header.rows(), header.cost())
            }),
            frame.next.map(|Next { byte_budget, reset, row_id }| match (reset, row_id) {
                (true, _) => format!("Next({byte_budget}, reset to row {row_id})"),
                (false, 0) => format!("Next({byte_budget})"),
                (false, _) => format!("Next({byte_budget}, row {row_id})"),
            }),
            frame.error.as_ref().map(|it| format!("Error({:.40}: {:.200})", it.code, it.message)),
            mark(frame.close_call, "CloseCall"),
            mark(frame.close_connection, "CloseConnection"),
        ];
        write!(f, "stream {}:", frame.stream_id)?;
        parts.iter().flatten().try_for_each(|part| write!(f, " {part}"))
    }
}
