<?php
$password = trim(file_get_contents('/run/secrets/db_password'));
$db = pg_connect(getenv('DATABASE') . " password=$password") or exit(1);

function queue() {
    $redis = new Redis();
    $redis->connect('redis');
    return $redis;
}

function column($query) {
    global $db;
    return pg_fetch_all_columns(pg_query($db, $query) ?: exit(1));
}
