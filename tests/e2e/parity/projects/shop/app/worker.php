<?php
// Like many workers, this one exits until its tables exist, and when it loses a connection.
require 'connect.php';
$queue = queue();
$release = trim(file_get_contents('release.txt'));
while (true) {
    column('SELECT 1 FROM orders');
    if ($job = $queue->blPop('orders', 1)) {
        pg_query_params($db, 'INSERT INTO orders (item) VALUES ($1)', ["$job[1] by $release"]);
    }
}
