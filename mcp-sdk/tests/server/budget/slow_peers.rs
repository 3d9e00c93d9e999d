//! Slow uploads and stalled readers.

use super::*;

/// Declares `declared_bytes`, sends `initial_bytes` at once, and then two bytes a second.
async fn upload_slowly(peer: &Peer, declared_bytes: usize, initial_bytes: usize) -> Reply {
    let trickle = stream::repeat(()).then(|()| async {
        sleep(SECOND).await;
        vec![b' '; 2]
    });
    let chunks = stream::iter([vec![b' '; initial_bytes]]).chain(trickle);
    let body = Body::from_stream(chunks.map(Ok::<_, Infallible>));
    let post = Post::hello().header("content-length", declared_bytes.to_string());
    Reply::from_response(peer.respond(post.into_request().map(|_| body)).await).await
}

#[tokio::test(start_paused = true)]
async fn a_slow_upload_holds_only_what_it_has_sent() {
    let peer = Peer::new(build_server(Limits::default()));
    let uploads = join_all((0..14).map(|index| upload_slowly(&peer, 32 * MIB, index % 2 * MIB)));
    let (uploads, ()) = tokio::join!(uploads, async {
        sleep(SECOND).await;
        let started_at = Instant::now();
        assert_eq!(peer.send(build_padded_call(MIB)).await.text(), "hello");
        assert_eq!(
            peer.send(build_sized_call("blob", MIB)).await.text().len(),
            MIB
        );
        assert_eq!(started_at.elapsed(), Duration::ZERO);
    });
    assert!(uploads.iter().all(|reply| reply.status == 408));
}

#[tokio::test(start_paused = true)]
async fn a_trickling_upload_is_evicted_only_for_work_that_needs_its_memory() {
    let (peer, started_at) = (
        Peer::new(build_server(Limits::default().memory_bytes(4 * MIB))),
        Instant::now(),
    );
    let uploads = join_all([0, 1].map(|_| upload_slowly(&peer, 1_200_000, MIB)));
    let (uploads, ()) = tokio::join!(uploads, async {
        sleep(SECOND * 30).await;
        assert_eq!(peer.send(build_padded_call(MIB)).await.text(), "hello");
        assert!((30..=32).contains(&started_at.elapsed().as_secs()));
    });
    let evicted = uploads.iter().find(|reply| reply.status == 503);
    evicted.unwrap().assert_error(503, -32603, "has stalled");
}

#[tokio::test(start_paused = true)]
async fn concurrent_uploads_that_exceed_the_budget_together_all_finish() {
    let peer = Peer::new(build_server(Limits::default().memory_bytes(8 * MIB)));
    let upload = async |_| {
        let post = build_padded_call(MIB);
        let chunks = Vec::from_iter(post.body.chunks(16 << 10).map(Bytes::copy_from_slice));
        let chunks = stream::iter(chunks).then(|chunk| async {
            sleep(SECOND / 1000).await;
            Ok::<_, Infallible>(chunk)
        });
        let post = post
            .clone()
            .header("content-length", post.body.len().to_string());
        let request = post.into_request().map(|_| Body::from_stream(chunks));
        assert_eq!(
            Reply::from_response(peer.respond(request).await)
                .await
                .text(),
            "hello"
        );
    };
    join_all((0..24).map(upload)).await;
}

#[tokio::test(start_paused = true)]
async fn a_stalled_reader_of_a_router_is_evicted_before_a_result_is_dropped() {
    let peer = Peer::new(build_server(Limits::default().memory_bytes(8 * MIB)));
    let mut bodies = Vec::new();
    for _ in 0..2 {
        let response = peer
            .respond(build_sized_call("blob", 3 * MIB).into_request())
            .await;
        let mut body = response.into_body().into_data_stream();
        body.next().await.unwrap().unwrap();
        bodies.push(body);
    }
    sleep(SECOND * 60).await;
    assert_eq!(
        peer.send(build_sized_call("blob", 2 * MIB))
            .await
            .text()
            .len(),
        2 * MIB
    );
    assert!(bodies[0].next().await.unwrap().is_err());
    assert!(bodies[1].next().await.unwrap().is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_stalled_stream_of_a_router_releases_its_call_at_stall_time() {
    let peer = Peer::new(build_server(Limits::default().concurrent_calls(1)));
    let mut events = (peer.events(Post::call("blobs", json!({"count": 100_000})).live())).await;
    let mut received_bytes = 0;
    while received_bytes < MIB {
        received_bytes += events.next().await.unwrap().unwrap().len();
    }
    sleep(SECOND * 590).await;
    assert_eq!(peer.send(Post::hello()).await.status, 503);
    sleep(SECOND * 11).await;
    peer.assert_healthy().await;
}

#[tokio::test]
async fn a_stalled_reader_is_evicted_for_work_that_needs_its_memory() {
    let address = listen(build_server(Limits::default().memory_bytes(32 * MIB))).await;
    let mut stalled = build_sized_call("blob", 27 * MIB)
        .connect_and_send(address)
        .await;
    stalled.read_u8().await.unwrap();
    with_timeout(async {
        while !build_padded_call(MIB)
            .send_to(address)
            .await
            .contains("\"hello\"")
        {}
    })
    .await;
}
