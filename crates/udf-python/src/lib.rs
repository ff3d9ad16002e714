//! The extension module of the `udf-python` wheel.

mod arrow;
mod client;
mod frames;
mod runner;
mod serve;
mod values;

use pyo3::prelude::*;
#[cfg(feature = "shared-build")]
use udf_files as _;

#[pymodule(gil_used = true)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<frames::Batch>()?;
    module.add_class::<frames::BatchColumn>()?;
    module.add_class::<runner::Ctx>()?;
    module.add("CallEnded", module.py().get_type::<runner::CallEnded>())?;
    module.add("ColumnError", module.py().get_type::<values::ColumnError>())?;
    module.add_function(wrap_pyfunction!(serve::serve, module)?)?;
    client::register(module)?;
    Ok(())
}
