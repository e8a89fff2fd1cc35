//! The few endpoints that crashtail uses.

use std::collections::HashMap;
use std::net::TcpListener;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::serve::ListenerExt;
use axum::{Json, Router};
use futures::StreamExt;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Shared, World};

type Params = Query<HashMap<String, String>>;
type Answer = Result<Response, (StatusCode, Json<Value>)>;

#[tokio::main(flavor = "current_thread")]
pub async fn serve(listener: TcpListener, world: Shared) {
    let routes = Router::new()
        .route("/api/v1/pods", get(async |world, params| pods(world, None, params)))
        .route(
            "/api/v1/namespaces/{namespace}/pods",
            get(async |world, Path(name), params| pods(world, Some(name), params)),
        )
        .route("/api/v1/namespaces/{namespace}/pods/{name}", get(pod))
        .route("/api/v1/namespaces/{namespace}/pods/{name}/log", get(log))
        .route("/api/v1/namespaces/{namespace}/events", get(events))
        // Owners are always gone, as a Job with no time to live is.
        .fallback(async || refusal(404, "not found"));
    listener.set_nonblocking(true).unwrap();
    let listener =
        tokio::net::TcpListener::from_std(listener).unwrap().tap_io(|socket| socket.set_nodelay(true).unwrap());
    axum::serve(listener, routes.with_state(world)).await.unwrap();
}

fn status(code: u16, message: &str) -> Value {
    let reason = if code == 404 { "NotFound" } else { "" };
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message})
}

fn refusal(code: u16, message: &str) -> (StatusCode, Json<Value>) {
    (StatusCode::from_u16(code).unwrap(), Json(status(code, message)))
}

fn authorize(world: &Shared, permission: &str) -> Result<(), (StatusCode, Json<Value>)> {
    if world.borrow().forbidden.contains(&permission) { Err(refusal(403, "forbidden")) } else { Ok(()) }
}

/// A body of whatever `next` gives after each change, until it says that it is done or the streams are broken.
fn stream(world: &Shared, next: impl FnMut(&World) -> (String, bool) + Send + 'static) -> Response {
    let (mut changes, epoch) = (world.subscribe(), world.borrow().epoch);
    changes.mark_changed();
    let chunks = futures::stream::unfold(Some((changes, next)), move |open| async move {
        let (mut changes, mut next) = open?;
        changes.changed().await.ok()?;
        let (text, done) = Some(changes.borrow()).filter(|world| world.epoch == epoch).map(|world| next(&world))?;
        Some((Ok::<_, !>(text), (!done).then_some((changes, next))))
    });
    Body::from_stream(chunks).into_response()
}

fn pods(State(shared): State<Shared>, namespace: Option<String>, Query(params): Params) -> Answer {
    if params.contains_key("watch") {
        authorize(&shared, "watch pods")?;
        let mut version: usize = params["resourceVersion"].parse().unwrap();
        let timeout = tokio::time::sleep(Duration::from_secs(params["timeoutSeconds"].parse().unwrap()));
        let events = stream(&shared, move |world| {
            if version < world.compacted {
                let refusal = status(410, &format!("too old resource version: {version} ({})", world.compacted));
                return (format!("{}\n", json!({"type": "ERROR", "object": refusal})), true);
            }
            let missed = world.history.get(std::mem::replace(&mut version, world.history.len())..);
            (missed.unwrap_or_default().concat(), false)
        });
        return Ok(Body::from_stream(events.into_body().into_data_stream().take_until(timeout)).into_response());
    }
    authorize(&shared, "list pods")?;
    let world = shared.borrow();
    let label = params.get("labelSelector").and_then(|selector| selector.split_once('='));
    let selected = world.pods.values().filter(|pod| {
        let metadata = &pod.manifest["metadata"];
        namespace.as_ref().is_none_or(|name| metadata["namespace"] == *name)
            && label.is_none_or(|(key, value)| metadata["labels"][key] == value)
    });
    let number = |name| params.get(name).map(|text: &String| text.parse::<usize>().unwrap());
    let (from, limit) = (number("continue").unwrap_or(0), number("limit").unwrap_or(usize::MAX));
    let items: Vec<_> = selected.skip(from).take(limit).map(|pod| &pod.published).collect();
    let next = (items.len() == limit).then(|| (from + limit).to_string());
    let metadata = json!({"resourceVersion": world.history.len().to_string(), "continue": next});
    Ok(Json(json!({"metadata": metadata, "items": items})).into_response())
}

async fn pod(State(world): State<Shared>, Path((_, name)): Path<(String, String)>) -> Answer {
    authorize(&world, "get pods")?;
    Ok(Json(&world.borrow().pods.get(&name).ok_or(refusal(404, "no such pod"))?.published).into_response())
}

async fn events(State(world): State<Shared>) -> Answer {
    authorize(&world, "list events")?;
    Ok(Json(json!({"metadata": {}, "items": world.borrow().events})).into_response())
}

async fn log(State(shared): State<Shared>, Path((_, name)): Path<(String, String)>, Query(params): Params) -> Answer {
    authorize(&shared, "get pods/log")?;
    let follow = params.contains_key("follow");
    let mut fails = false;
    shared.send_modify(|world| {
        fails = world.log_failures > 0;
        world.log_failures -= u32::from(fails);
        world.log_requests += 1;
        world.follows += usize::from(follow);
    });
    let (run, mut sent) = {
        let world = shared.borrow();
        let pod = world.pods.get(&name).ok_or(refusal(404, "no such pod"))?;
        let run = pod.run_for(params.contains_key("previous")).ok_or(refusal(400, "no previous container"))?;
        if fails || !pod.has_log(run) {
            return Ok("unable to retrieve container logs for containerd://0123".into_response());
        }
        (run, pod.runs[run].lines.len().saturating_sub(params["tailLines"].parse().unwrap()))
    };
    let since = params.get("sinceTime").map_or(0, |time| time.parse::<Timestamp>().unwrap().as_second());
    Ok(stream(&shared, move |world| {
        let Some(run) = world.pods.get(&name).map(|pod| &pod.runs[run]) else { return (String::new(), true) };
        let lines = run.lines[std::mem::replace(&mut sent, run.lines.len())..].iter();
        let lines = lines.filter(|(time, _)| time.as_second() >= since);
        (lines.map(|(time, line)| format!("{time:.9} {line}\n")).collect(), !follow || run.terminated.is_some())
    }))
}
