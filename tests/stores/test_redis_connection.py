"""Reaching Redis: restarts, passwords, TLS, failovers and clusters, all on real servers."""

import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import combinations

import pytest
from redis.crc import key_slot

from callvet.data.store import Write, new_id
from callvet.stores import open_store
from tests.redis_server import RedisServer, free_port, require
from tests.stores.support import add, ask, finish, forks, refusal, spend, start, totals, wait_for

pytestmark = forks

SLOT = key_slot(b"v1")


@pytest.fixture
def serve(tmp_path_factory):
    """Start one more server. With `certificates` it speaks TLS on `tls_url`, beside its plain `url`."""
    servers = []

    def serve(*options, certificates=None):
        server = RedisServer(tmp_path_factory.mktemp("redis"))
        if certificates:
            server.tls_port = free_port()
            server.tls_url = f"rediss://127.0.0.1:{server.tls_port}/0?ssl_ca_certs={certificates}/ca.crt"
            options += ("--tls-port", str(server.tls_port), "--tls-auth-clients", "no")
            options += ("--tls-cert-file", certificates / "server.crt")
            options += ("--tls-key-file", certificates / "server.key")
            options += ("--tls-ca-cert-file", certificates / "ca.crt")
        server.start("--repl-diskless-sync-delay", "0", *options)
        servers.append(server)
        return server

    yield serve
    for server in servers:
        kill(server)


def kill(server):
    server.process.kill()
    server.process.wait()


def assert_counts_on(store, count):
    """Every kind of operation works at the first try, on a store that has been through this `count` times."""
    assert store.read([spend("a")], ["r"]) == ([count], [str(count) if count else None])
    write = Write("r", str(count) if count else None, str(count + 1), 600, listed=True)
    id = new_id()
    assert store.commit(id, [spend("a"), spend("b")], [write]) == (True, [count, 0])
    store.undo(id, [spend("b")])
    assert store.listed() == [str(count + 1)]


def test_a_server_that_is_down_and_comes_back(redis_server):
    redis_server.stop()
    open_store(redis_server.url.replace("redis:", "rediss:")).close()
    with closing(open_store(redis_server.url)) as store:
        refusal(lambda: add(store, spend("a")))
        refusal(lambda: totals(store, "a"))
        redis_server.start()
        assert add(store, spend("a")) == [0]
        redis_server.stop()
        redis_server.start()
        assert add(store, spend("a")) == [1]  # on a stale connection, with no scripts cached


def test_a_server_that_never_answers(redis_server, opened):
    with redis_server.stalled():
        store = opened(f"{redis_server.url}?socket_timeout=0.05")
        assert "Timeout" in refusal(lambda: add(store, spend("a")))


def test_a_user_who_may_only_run_scripts_on_our_keys(redis_server, opened):
    rights = "on >pw ~callvet:{v1}:* +@scripting +@read +@write +time -@dangerous"
    ask(redis_server, "ACL", "SETUSER", "app", *rights.split())
    assert_counts_on(opened(redis_server.url.replace("//", "//app:pw@")), 0)


@pytest.mark.parametrize("options", [["--requirepass", "other"], ["--rename-command", "AUTH", ""]])
def test_a_refused_password_is_not_shown(redis_server, options):
    redis_server.stop()
    redis_server.start(*options)
    with closing(open_store(redis_server.url.replace("//", "//:hunter2@"))) as store:
        assert "hunter2" not in refusal(lambda: add(store, spend("a")))


def test_a_unix_socket_with_a_password(redis_server):
    redis_server.stop()
    redis_server.start("--unixsocket", "socket", "--requirepass", "a/b")
    with closing(open_store(f"unix://:a%2Fb@{redis_server.folder}/socket?db=1")) as store:
        assert [add(store, spend("a")), add(store, spend("a"))] == [[0], [1]]


# TLS


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """A folder with two authorities, `ca` and `other`, and a certificate from `ca` for 127.0.0.1 alone."""
    require("openssl")
    folder = tmp_path_factory.mktemp("certificates")
    authority = "-addext keyUsage=keyCertSign"
    leaf = "-CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    for name, options in {"ca": authority, "other": authority, "server": leaf}.items():
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        command += f" -subj /CN={name} -keyout {name}.key -out {name}.crt {options}"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


def test_tls(serve, certificates, opened):
    server = serve(certificates=certificates)
    assert_counts_on(opened(server.tls_url), 0)
    ask(server, "CONFIG", "SET", "tls-auth-clients", "yes")
    refusal(opened(server.tls_url).read)
    own = f"&ssl_certfile={certificates}/server.crt&ssl_keyfile={certificates}/server.key"
    assert_counts_on(opened(server.tls_url + own), 1)


WRONG_CERTIFICATES = {
    "from another authority": lambda url: url.replace("ca.crt", "other.crt"),
    "from an unknown authority": lambda url: url.partition("?")[0],
    "for another name": lambda url: url.replace("127.0.0.1", "localhost"),
}


@pytest.mark.parametrize("change", WRONG_CERTIFICATES.values(), ids=WRONG_CERTIFICATES)
def test_a_wrong_certificate_is_refused(serve, certificates, opened, change):
    server = serve(certificates=certificates)
    store = opened(change(server.tls_url))
    assert "CERTIFICATE_VERIFY_FAILED" in refusal(lambda: add(store, spend("a")))
    assert ask(server, "DBSIZE") == 0


# A primary and its replicas


def wait_for_copy(primary, replica):
    sent = ask(primary, "ROLE")[1]
    wait_for(lambda: (role := ask(replica, "ROLE"))[3] == "connected" and role[4] >= sent)


def follow(replica, primary):
    ask(replica, "REPLICAOF", "127.0.0.1", primary.port)
    wait_for(lambda: ask(replica, "ROLE")[3] == "connected")


def fail_over(old, new):
    wait_for_copy(old, new)
    ask(new, "REPLICAOF", "NO", "ONE")
    follow(old, new)


def test_the_next_call_after_a_failover_follows_the_old_primary(serve, opened, caplog):
    one, two = serve(), serve()
    follow(two, one)
    reader, writer = opened(one.url), opened(one.url)
    assert_counts_on(reader, 0)
    for count, (old, new) in enumerate([(one, two), (two, one)], 1):
        writer.read()
        fail_over(old, new)
        assert add(writer, spend("c")) == [count - 1]
        assert_counts_on(reader, count)
        assert ask(new, "MGET", "callvet:{v1}:a", "callvet:{v1}:c") == [str(count + 1), str(count)]
    assert not caplog.records


@pytest.mark.parametrize("stale_reads", ["yes", "no"])
def test_a_repointed_proxy_is_followed_and_a_stale_replica_never_answers(serve, proxy, opened, stale_reads):
    old, new, stalled = proxy.server, serve(), serve()
    ask(old, "CONFIG", "SET", "repl-diskless-sync-delay", 0)
    ask(old, "CONFIG", "SET", "replica-serve-stale-data", stale_reads)
    follow(new, old)
    store, stranded = opened(proxy.url), opened(f"{old.url}?socket_timeout=0.3")
    assert_counts_on(store, 0)
    stranded.read()
    wait_for_copy(old, new)
    ask(new, "REPLICAOF", "NO", "ONE")
    with stalled.stalled():
        ask(old, "REPLICAOF", "127.0.0.1", stalled.port)
        proxy.server = new
        assert_counts_on(store, 1)
        for action in [stranded.read, stranded.listed, lambda: add(stranded, spend("a"))]:
            refusal(action)


def test_a_replica_of_a_replica_on_a_unix_socket(serve, opened):
    primary, middle, last = serve(), serve(), serve("--unixsocket", "socket")
    follow(middle, primary)
    follow(last, middle)
    assert_counts_on(opened(f"unix://{last.folder}/socket"), 0)


def test_replicas_that_follow_each_other(serve, opened):
    one, two = serve(), serve()
    follow(one, two)
    ask(two, "REPLICAOF", "127.0.0.1", one.port)
    assert "read only replica" in refusal(opened(one.url).read)


def test_a_tls_replica_is_followed_over_tls(serve, certificates, opened):
    primary, replica = (serve("--tls-replication", "yes", certificates=certificates) for _ in range(2))
    ask(replica, "REPLICAOF", "127.0.0.1", primary.tls_port)
    assert_counts_on(opened(replica.tls_url), 0)


@contextmanager
def load_on(store):
    """Threads spend throughout the block. None may fail, and each must see a total that no other saw."""
    (first,) = totals(store, "load")
    seen, done = [], threading.Event()

    def work():
        while not done.wait(0.005):
            seen.extend(add(store, spend("load")))

    def wait_for_more():
        enough = len(seen) + 20
        wait_for(lambda: len(seen) > enough or any(worker.done() for worker in workers))

    with ThreadPoolExecutor(3) as pool:
        workers = [pool.submit(work) for _ in range(3)]
        try:
            wait_for_more()
            yield
            wait_for_more()
        finally:
            done.set()
    for worker in workers:
        worker.result()
    assert sorted(seen) == list(range(int(first), int(*totals(store, "load"))))


def test_a_failover_under_load_loses_and_repeats_nothing(serve, opened):
    old, new = serve(), serve()
    follow(new, old)
    with load_on(opened(f"{old.url}?socket_timeout=30")):
        wait_for(lambda: "state=online" in ask(old, "INFO", "replication"))
        ask(old, "FAILOVER")
        wait_for(lambda: ask(new, "ROLE")[0] == "master")


# A cluster


def make_cluster(serve, size, *options, certificates=None):
    """The first three nodes share the slots, and the first has ours. Any others have none."""
    nodes = []
    for _ in range(size):
        bus = str(free_port())
        settings = ["--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-node-timeout", "1500"]
        node = serve(*settings, *options, certificates=certificates)
        node.id, node.bus = ask(node, "CLUSTER", "MYID"), bus
        nodes.append(node)
        ask(node, "CLUSTER", "SET-CONFIG-EPOCH", len(nodes))
    ranges = [(SLOT, SLOT + 1), (0, SLOT - 1), (SLOT + 2, 16383)]
    for node, slots in zip(nodes, ranges, strict=False):
        ask(node, "CLUSTER", "ADDSLOTSRANGE", *slots)
    for node, other in combinations(nodes, 2):
        ask(node, "CLUSTER", "MEET", "127.0.0.1", other.port, other.bus)
    wait_for_agreement(nodes)
    return nodes


def wait_for_agreement(nodes):
    def agreed():
        views = [ask(node, "CLUSTER", "NODES") for node in nodes]
        met = all(node.id in view for node in nodes for view in views)
        return met and all("cluster_state:ok" in ask(node, "CLUSTER", "INFO") for node in nodes)

    wait_for(agreed)


def move_slot(nodes, source, target, halfway):
    def move(count):
        keys = ask(source, "CLUSTER", "GETKEYSINSLOT", SLOT, count)
        ask(source, "MIGRATE", "127.0.0.1", target.port, "", 0, 30_000, "KEYS", *keys)

    ask(target, "CLUSTER", "SETSLOT", SLOT, "IMPORTING", source.id)
    ask(source, "CLUSTER", "SETSLOT", SLOT, "MIGRATING", target.id)
    move(2)
    halfway()
    move(1_000_000)
    time.sleep(0.2)  # now the source sends callers to the target, which is not yet the owner
    for node in [target, source, *nodes]:
        ask(node, "CLUSTER", "SETSLOT", SLOT, "NODE", target.id)


def test_a_cluster_from_any_node_and_as_the_slot_moves(serve, opened, caplog):
    nodes = make_cluster(serve, 4)
    stores = [opened(node.url) for node in nodes]
    for count, store in enumerate(stores):
        assert_counts_on(store, count)
    finish(start(assert_counts_on, stores[0], 4))
    assert "cluster mode" in refusal(opened(nodes[0].url.replace("/0", "/1")).read)

    def halfway():
        hasty = opened(f"{nodes[0].url}?socket_timeout=0.3")
        refusal(hasty.listed)
        refusal(lambda: add(hasty, spend("a")))

    with load_on(opened(f"{nodes[2].url}?socket_timeout=30")):
        move_slot(nodes, nodes[0], nodes[1], halfway)
    assert_counts_on(stores[0], 5)
    with load_on(opened(f"{nodes[2].url}?socket_timeout=30")):
        move_slot(nodes, nodes[1], nodes[3], halfway)  # to a node that had no slot
    for count, store in enumerate(stores, 6):
        assert_counts_on(store, count)
    assert ask(nodes[3], "GET", "callvet:{v1}:a") == "10"
    assert not caplog.records


def test_a_cluster_failover(serve, opened, caplog):
    first, *others, second = nodes = make_cluster(serve, 4, "--cluster-replica-validity-factor", "0")
    ask(second, "CLUSTER", "REPLICATE", first.id)
    store = opened(second.url)
    assert_counts_on(store, 0)

    def wait_for_pair(primary, replica):
        wait_for(lambda: all(f"slave {primary.id}" in ask(node, "CLUSTER", "NODES") for node in nodes))
        wait_for_copy(primary, replica)

    wait_for_pair(first, second)
    with load_on(opened(f"{first.url}?socket_timeout=30")):
        ask(second, "CLUSTER", "FAILOVER")
        wait_for(lambda: ask(first, "ROLE")[0] == "slave")
    assert_counts_on(store, 1)

    wait_for_pair(second, first)
    kill(second)  # both the primary and the node that the URL names
    refusal(lambda: add(store, spend("a")))
    wait_for(lambda: all(f"slave {second.id}" not in ask(n, "CLUSTER", "NODES") for n in [first, *others]))
    wait_for_agreement([first, *others])
    assert_counts_on(store, 2)
    assert not caplog.records


def test_a_cluster_with_tls_and_a_password(serve, certificates, opened):
    nodes = make_cluster(serve, 3, "--tls-cluster", "yes", certificates=certificates)
    for node in nodes:
        ask(node, "CONFIG", "SET", "requirepass", "a?b")
    url = nodes[1].tls_url.replace("//", "//:a%3Fb@", 1)
    assert_counts_on(opened(url), 0)
    assert "CERTIFICATE_VERIFY_FAILED" in refusal(opened(url.replace("ca.crt", "other.crt")).read)
