<?php
require 'connect.php';
pg_query($db, 'CREATE TABLE IF NOT EXISTS migrations (name text PRIMARY KEY)');
foreach (array_diff(glob('*.sql'), column('SELECT name FROM migrations')) as $name) {
    pg_query($db, file_get_contents($name) . "INSERT INTO migrations VALUES ('$name')") or exit(1);
}
