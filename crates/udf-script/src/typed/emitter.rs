//! Output of any number of rows.

use std::cell::{Cell, OnceCell, RefCell};

use super::Writer;
use super::output::Output;
use crate::{Context, Emitted, Error, Exchange, InputBatch, Origins, Result, Row};

/// Takes the rows of an `EMITS` script, and sends them on in batches.
///
/// Each row belongs to the input row that the script is on.
pub struct Emitter<'a, R: Row> {
    pending: &'a RefCell<Pending<R::Writer>>,
    shared: &'a Shared,
    link: &'a dyn Link,
    cx: Context<'a>,
}

impl<R: Row> Emitter<'_, R> {
    /// Adds a row. It blocks while the DB takes no more.
    ///
    /// An error fails the call, even if the script goes on.
    #[inline]
    pub fn emit(&mut self, row: R::Value<'_>) -> Result<()> {
        self.push_with(|writer| R::push(writer, row))
    }

    #[inline]
    pub(super) fn push_with(
        &mut self,
        push: impl FnOnce(&mut R::Writer) -> Result<()>,
    ) -> Result<()> {
        self.cx.check_cancelled()?;
        self.shared.check()?;
        let mut pending = self.pending.borrow_mut();
        let is_full = self.shared.record(pending.output.push_with(push))?;
        pending.origins.push(self.shared.row.get() as u32);
        self.shared.is_last.set(false);
        drop(pending);
        if is_full { self.link.flush() } else { Ok(()) }
    }
}

struct Pending<W> {
    output: Output<W>,
    origins: Vec<u32>,
}

/// What the loop or cursor over the input tells the output, and the reverse.
#[derive(Default)]
pub(super) struct Shared {
    /// The row of the current batch that the script is on.
    pub row: Cell<usize>,
    /// Whether the pending rows complete their group or batch.
    pub is_last: Cell<bool>,
    failure: OnceCell<Error>,
}

impl Shared {
    /// Keeps the first error, since a script that ignored it would give a wrong result.
    #[inline]
    pub(super) fn record<T>(&self, result: Result<T>) -> Result<T> {
        result.inspect_err(|error| _ = self.failure.set(error.clone()))
    }

    #[inline]
    pub(super) fn check(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |error| Err(error.clone()))
    }
}

pub(super) type Fetch = fn(&mut dyn Exchange) -> Result<Option<InputBatch>>;

/// The exchange, without the type of the output.
pub(super) trait Link {
    fn flush(&self) -> Result<()>;

    /// Flushes first, since the output refers to the current batch and must not wait for the next.
    fn fetch(&self, fetch: Fetch) -> Result<Option<InputBatch>>;
}

/// Lets a script's input and its emitter share one exchange.
pub(super) struct Wiring<'a, W> {
    cx: Context<'a>,
    exchange: RefCell<&'a mut dyn Exchange>,
    pending: RefCell<Pending<W>>,
    pub shared: Shared,
}

impl<'a, W: Writer> Wiring<'a, W> {
    pub(super) fn of<R: Row<Writer = W>>(
        cx: &Context<'a>,
        exchange: &'a mut dyn Exchange,
    ) -> Result<Self> {
        let pending = Pending { output: Output::of::<R>(cx.call())?, origins: Vec::new() };
        Ok(Self {
            cx: *cx,
            exchange: exchange.into(),
            pending: pending.into(),
            shared: Shared::default(),
        })
    }

    pub(super) fn emitter<R: Row<Writer = W>>(&self) -> Emitter<'_, R> {
        Emitter { pending: &self.pending, shared: &self.shared, link: self, cx: self.cx }
    }

    fn send_pending(&self) -> Result<()> {
        self.shared.check()?;
        let Pending { output, origins } = &mut *self.pending.borrow_mut();
        if let Some(columns) = output.take(self.cx.call())? {
            let is_last = self.shared.is_last.get();
            self.exchange.borrow_mut().emit(Emitted {
                columns,
                origins: Origins::Rows(origins),
                is_last,
            })?;
            origins.clear();
        }
        Ok(())
    }
}

impl<W: Writer> Link for Wiring<'_, W> {
    fn flush(&self) -> Result<()> {
        self.shared.record(self.send_pending())
    }

    fn fetch(&self, fetch: Fetch) -> Result<Option<InputBatch>> {
        self.flush()?;
        self.shared.record(fetch(*self.exchange.borrow_mut()))
    }
}
