//! The server and its workers, over real sockets.

mod connections;
mod process;
mod workers;

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::Duration;

use tempfile::TempDir;
use tokio::sync::{Notify, oneshot};
use udf_calls::calls::Cleanup;
use udf_calls::transport::{Address, LocalStream};
use udf_calls::{
    CallContext, CallExt, CallInfo, Client, Config, Error, Payloads, Router, TypedCall, db,
};
use udf_sdk::serve::{Server, Waiter};

/// A call that carries one word each way.
struct Ask(String);

impl TypedCall for Ask {
    const INFO: CallInfo =
        CallInfo { name: "ask", is_extension: false, request_payloads: &["word"], ..Cleanup::INFO };
    type Reply = String;

    fn into_payloads(self) -> Payloads {
        Self::reply_into_payloads(self.0)
    }

    fn from_payloads(payloads: &Payloads) -> Result<Self, Error> {
        Self::reply_from_payloads(payloads).map(Self)
    }

    fn reply_into_payloads(word: String) -> Payloads {
        Payloads::new().with("word", &word)
    }

    fn reply_from_payloads(payloads: &Payloads) -> Result<String, Error> {
        payloads.get("word")
    }
}

fn ask(client: &Client, word: &str) -> impl Future<Output = Result<String, Error>> + use<> {
    let (client, call) = (client.clone(), Ask(word.to_owned()));
    async move { client.invoke(call).await }
}

/// A server that runs `job` for each [`Ask`], and answers with the same word.
fn server_of(job: impl Fn(&str, &Waiter, &CallContext) + Clone + Send + Sync + 'static) -> Server {
    Server::new(move |workers| {
        let job = job.clone();
        Router::new().route(move |Ask(word), context: CallContext| {
            let job = job.clone();
            workers.run(move |waiter| {
                job(&word, waiter, &context);
                word
            })
        })
    })
}

/// A server on a thread of this process.
struct Running {
    folder: TempDir,
    stop: oneshot::Sender<()>,
    thread: JoinHandle<Result<(), Error>>,
}

impl Running {
    fn start(server: Server) -> Self {
        let (folder, (stop, stopped)) = (TempDir::new().unwrap(), oneshot::channel());
        let address = Address::Unix(folder.path().join("s"));
        let listen = move || server.listen_until(&address, async { drop(stopped.await) });
        Self { folder, stop, thread: std::thread::spawn(listen) }
    }

    async fn connect(&self, config: Config) -> Result<Client, Error> {
        connect(&self.folder.path().join("s"), config).await
    }

    async fn client(&self) -> Client {
        self.connect(Config::default()).await.unwrap()
    }

    async fn stop(self) -> Result<(), Error> {
        self.stop.send(()).unwrap();
        eventually(async || self.thread.is_finished().then_some(())).await;
        self.thread.join().unwrap()
    }
}

async fn connect(path: &Path, config: Config) -> Result<Client, Error> {
    db::connect(eventually(async || LocalStream::connect(path).await.ok()).await, config).await
}

async fn eventually<T>(mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    for _ in 0..6000 {
        match attempt().await {
            Some(value) => return value,
            None => tokio::time::sleep(Duration::from_millis(10)).await,
        }
    }
    panic!("it never happened");
}

/// Holds up a job until the test lets it go.
#[derive(Clone, Default)]
struct Gate {
    arrival: Arc<Notify>,
    opening: Arc<OnceLock<()>>,
}

impl Gate {
    fn block(&self) {
        self.arrival.notify_one();
        self.opening.wait();
    }

    async fn reached(&self) {
        self.arrival.notified().await;
    }

    fn open(&self) {
        self.opening.get_or_init(|| ());
    }

    /// A server whose jobs block here when they are asked to.
    fn server(&self) -> Server {
        let gate = self.clone();
        server_of(move |word, waiter, _| match word {
            "block" => gate.block(),
            "block in a future" => waiter.wait(async {
                tokio::task::yield_now().await;
                gate.block();
            }),
            "block in a task" => {
                let gate = gate.clone();
                waiter.wait(tokio::spawn(async move { gate.block() })).unwrap();
            }
            _ => {}
        })
    }
}
