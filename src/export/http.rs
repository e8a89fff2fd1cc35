//! Serves `/metrics`, `/healthz` and `/readyz`. Nothing here serves a trace: that would bypass RBAC on `pods/log`.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, StatusCode};
use hyper_util::rt::TokioIo;
use jiff::Timestamp;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use super::Export;

/// A slow client holds a whole scrape in memory, so the oldest connection makes way for a new one.
const MOST_CONNECTIONS: usize = 8;
const CONNECTION_LIFETIME: Duration = Duration::from_secs(30);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
const TEXT_FORMAT: HeaderValue = HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");

pub async fn serve(listener: TcpListener, export: Arc<Export>) {
    let mut connections = VecDeque::<JoinHandle<_>>::new();
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY).await;
            continue;
        };
        connections.retain(|connection| !connection.is_finished());
        if connections.len() >= MOST_CONNECTIONS
            && let Some(oldest) = connections.pop_front()
        {
            oldest.abort();
        }
        let export = export.clone();
        let service = service_fn(move |request| std::future::ready(Ok::<_, !>(answer(request.uri().path(), &export))));
        let connection = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(socket), service);
        connections.push_back(tokio::spawn(tokio::time::timeout(CONNECTION_LIFETIME, connection)));
    }
}

fn answer(path: &str, export: &Export) -> Response<String> {
    let (status, body) = match path {
        "/readyz" | "/metrics" if !export.is_ready() => {
            (StatusCode::SERVICE_UNAVAILABLE, "still listing pods\n".into())
        }
        "/healthz" | "/readyz" => (StatusCode::OK, "ok\n".into()),
        "/metrics" => match export.scrape(Timestamp::now()) {
            Ok(text) => (StatusCode::OK, text),
            Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error}\n")),
        },
        _ => (StatusCode::NOT_FOUND, "try /metrics, /healthz or /readyz\n".into()),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, TEXT_FORMAT);
    response
}
