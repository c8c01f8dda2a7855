<?php
$db = new mysqli('mysql', 'blog', getenv('DB_PASSWORD'), 'blog');
if (isset($_GET['add'])) {
    $db->execute_query('INSERT INTO posts (title) VALUES (?)', [$_GET['add']]);
    file_put_contents('/var/www/uploads/latest.txt', $_GET['add']);
}
echo json_encode([
    'title' => getenv('TITLE'),
    'posts' => array_column($db->query('SELECT title FROM posts ORDER BY id')->fetch_all(), 0),
]);
