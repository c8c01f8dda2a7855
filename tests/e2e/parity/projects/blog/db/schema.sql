CREATE TABLE posts (id SERIAL, title TEXT);
INSERT INTO posts (title) VALUES ('welcome');
