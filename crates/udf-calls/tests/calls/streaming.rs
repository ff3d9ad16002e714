//! Data in both directions at once, under back pressure, until one end stops.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc;
use udf_calls::calls::{Cleanup, EchoStream, ExecuteScript};
use udf_calls::db::{Callbacks, Input};
use udf_calls::payloads::ScriptArguments;
use udf_calls::runner::RunCall;
use udf_calls::types::Shape;
use udf_calls::{
    CallContext, CallExt, CallInfo, Config, Error, ErrorCode, Payloads, Router, TypedCall,
};

use crate::support::*;

#[test]
fn each_result_comes_before_the_next_input_is_made() {
    everywhere(|link| async move {
        let client = link.connect(scripts::router()).await;
        for (script, shape) in [("echo", Shape::SCALAR_RETURNS), ("sum", Shape::SET_RETURNS)] {
            let (sender, input) = channel();
            let mut output = client.run(&numeric(script, shape), input);
            for value in 0..100 {
                sender.send(Input::from(numbers([value])).ending_group()).unwrap();
                assert_eq!(results(&[output.next().await.unwrap().unwrap()]), [value]);
            }
            drop(sender);
            assert!(output.next().await.is_none());
        }
    });
}

#[test]
fn many_calls_stream_far_more_than_their_windows_side_by_side() {
    everywhere(|link| async move {
        let client = link.connect_with(narrow(), scripts::router(), Callbacks::new()).await;
        let calls = (0..8).map(|call| {
            let (client, values) = (client.clone(), call * 100_000..call * 100_000 + 10_000);
            tokio::spawn(async move {
                let input = values.clone().step_by(1000).map(|first| numbers(first..first + 1000));
                let output = run(&client, &numeric("echo", Shape::SCALAR_RETURNS), input).await;
                assert!(results(&output.unwrap()).into_iter().eq(values));
            })
        });
        futures_util::future::try_join_all(calls.collect::<Vec<_>>()).await.unwrap();
    });
}

#[test]
fn a_runner_that_does_not_read_stops_the_input_from_being_taken() {
    in_virtual_time(async {
        let stalling = Router::new().on_run(async |mut call: RunCall| {
            call.input.next().await?;
            std::future::pending().await
        });
        let client = Link::Stream.connect(stalling).await;
        let taken = Arc::new(AtomicU32::new(0));
        let counter = taken.clone();
        let mebibytes = stream::repeat_with(move || {
            assert!(counter.fetch_add(1, Relaxed) < 12);
            Ok(numbers(0..1 << 17))
        });
        assert_waits(client.run(&numeric("stall", Shape::SCALAR_EMITS), mebibytes).next()).await;
        assert!(taken.load(Relaxed) >= 4);
    });
}

#[test]
fn dropping_the_output_cancels_the_handler_and_spares_the_connection() {
    everywhere(|link| async move {
        let (sender, mut cancellations) = mpsc::unbounded_channel();
        let router = Router::new().on_run(move |call: RunCall| {
            sender.send(call.cancellation.clone()).unwrap();
            scripts::echo(call)
        });
        let client = link.connect(router).await;
        let metadata = numeric("echo", Shape::SCALAR_RETURNS);
        let mut output = client.run(&metadata, stream::repeat_with(|| Ok(numbers(0..1000))));
        output.next().await.unwrap().unwrap();
        let cancellation = cancellations.recv().await.unwrap();
        assert!(!cancellation.is_cancelled());

        drop(output);
        cancellation.cancelled().await;
        assert_eq!(results(&run(&client, &metadata, [numbers([3])]).await.unwrap()), [3]);
    });
}

#[test]
fn a_cancelled_call_keeps_its_slot_while_user_code_holds_its_parts() {
    in_virtual_time(async {
        let (sender, mut calls) = mpsc::unbounded_channel();
        let router = Router::new().route(async |_: Cleanup, _| Ok(())).on_run(move |call| {
            sender.send(call).unwrap();
            std::future::pending()
        });
        let config = Config { max_calls: 1, ..Config::default() };
        let client = Link::Stream.connect_with(config, router, Callbacks::new()).await;
        assert_waits(run(&client, &numeric("busy", Shape::SET_EMITS), [numbers([1])])).await;

        let mut call: RunCall = calls.recv().await.unwrap();
        call.cancellation.cancelled().await;
        assert_fails(call.input.next().await, ErrorCode::Cancelled, "abandoned");
        assert_fails(client.invoke(Cleanup).await, ErrorCode::LimitExceeded, "1 calls open");
        drop(call);
        client.invoke(Cleanup).await.unwrap();
    });
}

#[test]
fn an_endless_run_in_one_process_lets_other_tasks_in() {
    in_virtual_time(async {
        let other = tokio::spawn(async {});
        let input = stream::repeat_with(|| Ok(numbers([1])));
        let output = scripts::router().run(&numeric("echo", Shape::SCALAR_RETURNS), input);
        output.take(1000).for_each(async |output| drop(output.unwrap())).await;
        assert!(other.is_finished());
    });
}

#[test]
fn a_handler_may_finish_without_reading_its_input() {
    everywhere(|link| async move {
        let router = Router::new().on_run(async |_| Ok(()));
        let client = link.connect_with(narrow(), router, Callbacks::new()).await;
        let input = vec![numbers(0..1000); 10];
        assert_eq!(run(&client, &numeric("lazy", Shape::SET_EMITS), input).await.unwrap(), []);
    });
}

#[test]
fn other_calls_exchange_plain_batches() {
    everywhere(|link| async move {
        let client = link.connect_with(narrow(), scripts::router(), Callbacks::new()).await;
        let schema = numbers([]).schema();
        let mut empty = client.exchange(EchoStream, schema.clone(), stream::empty());
        assert_eq!(empty.schema().await.unwrap(), Some(schema.clone()));
        assert!(empty.next().await.is_none());

        let input = feed([numbers(0..3000), numbers([]), numbers(3000..3001)]);
        let mut exchange = client.exchange(EchoStream, schema, input);
        exchange.schema().await.unwrap();
        let batches: Vec<_> = exchange.by_ref().try_collect().await.unwrap();
        assert!(batches.iter().flat_map(numbers_in).eq(0..3001));
        exchange.reply().await.unwrap();
    });
}

#[test]
fn a_returned_table_that_breaks_off_is_an_error() {
    in_virtual_time(async {
        let router = Router::new().route(async |_: ExecuteScript, mut context: CallContext| {
            context.output.send(numbers([1])).await?;
            tokio::time::sleep(Duration::from_secs(1)).await;
            Err(Error::new(ErrorCode::ScriptError, "it broke off"))
        });
        let metadata = numeric("script", Shape::SCALAR_EMITS);
        let call = ExecuteScript { metadata, script_arguments: ScriptArguments::new() };
        let mut table = Link::Stream.connect(router).await.fetch(call);
        assert_eq!(numbers_in(&table.next().await.unwrap().unwrap()), [1]);
        assert_fails(table.next().await.unwrap(), ErrorCode::ScriptError, "broke off");
        assert!(table.next().await.is_none());
        assert_fails(table.reply().await, ErrorCode::ScriptError, "broke off");
    });
}

#[test]
fn batches_in_a_direction_that_the_call_lacks_are_an_error() {
    in_virtual_time(async {
        let talkative =
            async |_: Cleanup, mut context: CallContext| context.output.send(numbers([1])).await;
        let client = Link::Stream.connect(Router::new().route(talkative)).await;
        assert_fails(client.invoke(Cleanup).await, ErrorCode::Internal, "returns no batches");
        let exchange = client.exchange(Cleanup, numbers([]).schema(), feed([numbers([1])]));
        assert_fails(exchange.reply().await, ErrorCode::Internal, "takes no batches");
    });
}

#[test]
fn a_client_forwards_the_data_of_a_call_that_it_does_not_know() {
    struct Mirror;

    impl TypedCall for Mirror {
        const INFO: CallInfo = CallInfo { name: "mirror", ..EchoStream::INFO };
        type Reply = ();

        fn into_payloads(self) -> Payloads {
            Payloads::new()
        }
        fn from_payloads(_: &Payloads) -> Result<Self, Error> {
            Ok(Self)
        }
        fn reply_into_payloads((): ()) -> Payloads {
            Payloads::new()
        }
        fn reply_from_payloads(_: &Payloads) -> Result<(), Error> {
            Ok(())
        }
    }

    in_virtual_time(async {
        let mirror = |Mirror, context| udf_calls::runner::echo_stream(EchoStream, context);
        let far = Link::Stream.connect(Router::new().route(mirror)).await;
        let proxy = Link::Stream.connect(far).await;
        let batches = [numbers([1, 2]), numbers([3]), numbers([4])];
        let echoed = proxy.exchange(Mirror, batches[0].schema(), feed(batches.clone()));
        assert_eq!(echoed.try_collect::<Vec<_>>().await.unwrap(), batches);
    });
}
