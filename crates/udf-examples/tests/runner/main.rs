//! The example runner, and the scripts that only tests need.

mod callbacks;
mod shapes;
mod values;
mod waiting;

use std::process::ExitCode;
use std::time::Duration;

use udf_sdk::protocol::Config;

fn main() -> ExitCode {
    let adders = [callbacks::add_to, shapes::add_to, values::add_to, waiting::add_to];
    let runner = adders.iter().fold(udf_examples::runner(), |runner, add_to| add_to(runner));
    match std::env::var("VARIANT").as_deref() {
        Ok("one_call") => runner
            .layer(tower::load_shed::LoadShedLayer::new())
            .layer(tower::limit::ConcurrencyLimitLayer::new(1))
            .main(),
        Ok("timeout") => {
            runner.layer(tower::timeout::TimeoutLayer::new(Duration::from_millis(300))).main()
        }
        Ok("lively") => {
            let config = Config { keep_alive: Duration::from_millis(50), ..Config::default() };
            let address = std::env::args().next_back().unwrap().parse().unwrap();
            runner.server().config(config).listen(&address).unwrap();
            ExitCode::SUCCESS
        }
        _ => runner.main(),
    }
}
