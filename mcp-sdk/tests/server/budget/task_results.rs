//! Stored task results, in the memory budget and in their caller's share.

use super::*;

#[tokio::test(start_paused = true)]
async fn a_burst_of_results_leaves_capacity_in_the_store_for_another_principal() {
    let peer =
        Peer::new(build_server(Limits::default().memory_bytes(4 * MIB)).tool(DelayedTaskTool));
    let start_task = async |principal: &str, seconds: u32| {
        let post = with_tasks(Post::call("delayed_task", json!({"seconds": seconds})));
        let reply = respond_as(&peer, &Principal::new(principal), post).await;
        Reply::from_response(reply).await.result()["taskId"].take()
    };
    for seconds in 10..35 {
        start_task("ada", seconds).await;
    }
    let id = start_task("bob", 40).await;
    sleep(SECOND * 60).await;
    let reply = respond_as(
        &peer,
        &Principal::new("bob"),
        build_task_poll(id.as_str().unwrap()),
    )
    .await;
    assert_eq!(
        Reply::from_response(reply).await.result()["status"],
        "completed"
    );
}

#[mcp_tool(task)]
async fn delayed_task(seconds: u32) -> String {
    sleep(SECOND * seconds).await;
    "x".repeat(100_000)
}

#[tokio::test(start_paused = true)]
async fn only_a_fetched_result_is_evicted_from_the_memory_store() {
    let peer = Peer::new(build_server(Limits::default().memory_bytes(2 * MIB)));
    let mut ids = Vec::new();
    for index in 0..4 {
        let task = peer
            .send(with_tasks(build_sized_call("sized_task", 300_000)))
            .await
            .result();
        ids.push(task["taskId"].as_str().unwrap().to_owned());
        sleep(SECOND * 600).await;
        if index == 1 {
            peer.send(build_task_poll(&ids[1])).await.result();
        }
    }
    let evicted = peer.send(build_task_poll(&ids.remove(1))).await;
    evicted.assert_error(200, -32602, "no task");
    for id in &ids {
        assert_eq!(
            peer.send(build_task_poll(id)).await.result()["status"],
            "completed"
        );
    }
}

fn build_task_poll(id: &str) -> Post {
    with_tasks(Post::request("tasks/get", json!({"taskId": id}))).header("mcp-name", id)
}

#[tokio::test(start_paused = true)]
async fn the_share_of_a_principal_covers_its_unfetched_results() {
    for (limits, result_size, replica_count) in [
        (Limits::default().tasks(100), 1, 1),
        (Limits::default().tasks(100), 1, 3),
        (Limits::default().memory_bytes(2 * MIB), 20_000, 1),
    ] {
        let store = MemoryStore::new();
        let start_replica = |_| match replica_count {
            1 => Peer::new(build_server(limits.clone())),
            _ => Peer::new(build_server(limits.clone()).store(store.clone())),
        };
        let replicas = Vec::from_iter((0..replica_count).map(start_replica));
        let (ada, bob) = (Principal::new("ada"), Principal::new("bob"));
        let start_task = async |peer, principal| {
            let reply = respond_as(
                peer,
                principal,
                with_tasks(build_sized_call("sized_task", result_size)),
            )
            .await;
            sleep(SECOND).await;
            Reply::from_response(reply).await
        };
        let mut ids = Vec::new();
        for peer in replicas.iter().cycle().take(120) {
            match start_task(peer, &ada).await {
                reply if reply.status == 200 => ids.push(reply.result()["taskId"].take()),
                reply => reply.assert_error(503, -32603, "`Limits::caller_share`"),
            }
        }
        sleep(SECOND * 1800).await;
        assert_eq!(start_task(&replicas[0], &ada).await.status, 503);
        assert_eq!(start_task(&replicas[0], &bob).await.status, 200);
        for id in &ids {
            let reply = respond_as(&replicas[0], &ada, build_task_poll(id.as_str().unwrap())).await;
            assert_eq!(
                Reply::from_response(reply).await.result()["status"],
                "completed"
            );
        }
        sleep(SECOND).await;
        assert_eq!(start_task(&replicas[0], &ada).await.status, 200);
    }
}
