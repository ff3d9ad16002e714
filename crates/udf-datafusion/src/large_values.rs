//! Values of any size. A `LARGE VALUE` column carries handles, and the values wait in temporary files.

use std::collections::HashSet;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use datafusion::arrow::array::{ArrayRef, AsArray, FixedSizeBinaryArray, LargeBinaryArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::exec_datafusion_err;
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::fs::File;
use udf_calls::db::{LargeValues, ValueScope};
use udf_calls::{LargeValue, Metadata};

use crate::error::{coded, invalid};

/// What scripts may have written that no query has read.
const MAX_WRITTEN_BYTES: u64 = 64 << 30;

/// The large values of a session.
pub(crate) struct Values {
    pub served: LargeValues,
    current: Current,
}

type Current = Arc<Mutex<Weak<Store>>>;

/// The values of the statements that are running. It ends with the last of them.
pub(crate) struct Store {
    scope: ValueScope,
    folder: Mutex<Option<TempDir>>,
    /// The files that have been written to their end.
    whole: Mutex<HashSet<LargeValue>>,
}

fn store_of(current: &Current) -> io::Result<Arc<Store>> {
    let store = current.lock().upgrade();
    store.ok_or_else(|| io::Error::other("large values exist only in the statements of Scripts"))
}

impl Values {
    pub(crate) fn new() -> Self {
        let current = Current::default();
        let for_writing = Arc::clone(&current);
        let served = LargeValues::new().writing_to(MAX_WRITTEN_BYTES, move |handle| {
            let path = store_of(&for_writing).and_then(|store| store.path(handle));
            async { File::create_new(path?).await }
        });
        Self { served, current }
    }

    /// Keeps handles valid while a statement holds the result.
    pub(crate) fn hold(&self) -> Arc<Store> {
        let mut current = self.current.lock();
        current.upgrade().unwrap_or_else(|| {
            let scope = self.served.scope();
            let store =
                Arc::new(Store { scope, folder: Mutex::default(), whole: Mutex::default() });
            *current = Arc::downgrade(&store);
            store
        })
    }

    /// `TO_LARGE_VALUE` and `FROM_LARGE_VALUE`.
    pub(crate) fn functions(&self) -> [ScalarUDF; 2] {
        [true, false].map(|stores| {
            let signature = Signature::any(1, Volatility::Volatile);
            Transfer { stores, signature, current: Arc::clone(&self.current), held: None }.into()
        })
    }
}

impl Store {
    fn path(&self, handle: LargeValue) -> io::Result<PathBuf> {
        let mut folder = self.folder.lock();
        let private = || std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let create = || tempfile::Builder::new().prefix("udf-").permissions(private()).tempdir();
        let made = folder.take().map_or_else(create, Ok)?;
        Ok(folder.insert(made).path().join(handle.to_string()))
    }

    fn put(&self, value: &[u8]) -> Result<[u8; 16]> {
        // The file is named after the handle, which offering it makes.
        let path = Arc::new(Mutex::new(PathBuf::new()));
        let offered = Arc::clone(&path);
        let handle =
            self.scope.offer(move || File::open(offered.lock().clone())).map_err(refused)?;
        *path.lock() = self.path(handle)?;
        std::fs::write(&*path.lock(), value)?;
        self.whole.lock().insert(handle);
        Ok(handle.0)
    }

    fn get(&self, cell: &[u8]) -> Result<Vec<u8>> {
        let handle = LargeValue(cell.try_into().map_err(|_| exec_datafusion_err!("not a handle"))?);
        {
            let mut whole = self.whole.lock();
            if !whole.contains(&handle) {
                self.scope.claim(handle).map_err(refused)?;
                whole.insert(handle);
            }
        }
        Ok(std::fs::read(self.path(handle)?)?)
    }
}

fn refused(error: udf_calls::Error) -> DataFusionError {
    coded(error.code(), error.message())
}

/// Turns values into handles, or back.
#[derive(Clone)]
struct Transfer {
    stores: bool,
    signature: Signature,
    current: Current,
    /// Set as a plan is optimized, since the stream that runs it may outlive its scope.
    held: Option<Arc<Store>>,
}

impl ScalarUDFImpl for Transfer {
    fn name(&self) -> &str {
        if self.stores { "to_large_value" } else { "from_large_value" }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn simplify(&self, arguments: Vec<Expr>, _: &SimplifyContext) -> Result<ExprSimplifyResult> {
        if self.held.is_some() {
            return Ok(ExprSimplifyResult::Original(arguments));
        }
        let holding = Self { held: Some(store_of(&self.current)?), ..self.clone() };
        Ok(ExprSimplifyResult::Simplified(ScalarUDF::from(holding).call(arguments)))
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        if !arguments.iter().all(|it| it.is_string() || it.is_binary() || it.is_null()) {
            return Err(invalid(format_args!("{} takes text or bytes", self.name())));
        }
        Ok(if self.stores {
            Metadata::large_value_type().data_type()
        } else {
            DataType::LargeBinary
        })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let store = store_of(&self.current)?;
        let cells = cast(&call.args[0].to_array(call.number_rows)?, &DataType::LargeBinary)?;
        let cells = cells.as_binary::<i64>().iter();
        let result: ArrayRef = if self.stores {
            let handles = cells.map(|value| value.map(|it| store.put(it)).transpose());
            let handles = handles.collect::<Result<Vec<_>>>()?.into_iter();
            Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(handles, 16)?)
        } else {
            let values = cells.map(|handle| handle.map(|it| store.get(it)).transpose());
            Arc::new(values.collect::<Result<LargeBinaryArray>>()?)
        };
        Ok(result.into())
    }
}

impl PartialEq for Transfer {
    fn eq(&self, other: &Self) -> bool {
        (self.stores, self.held.is_some()) == (other.stores, other.held.is_some())
            && Arc::ptr_eq(&self.current, &other.current)
    }
}

impl Eq for Transfer {}

impl Hash for Transfer {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.stores.hash(state);
    }
}

impl fmt::Debug for Transfer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
