<?php
require 'connect.php';
$queue = queue();
if (isset($_GET['add'])) {
    $queue->incr('count');
    $queue->rPush('orders', $_GET['add']);
}
echo json_encode([
    'release' => trim(file_get_contents('release.txt')),
    'migrations' => column('SELECT name FROM migrations ORDER BY name'),
    'orders' => column('SELECT item FROM orders ORDER BY id'),
    'count' => (int) $queue->get('count'),
    'workers' => count(array_filter($queue->client('list'), fn ($one) => $one['cmd'] == 'blpop')),
]);
