ALTER TABLE orders ADD price int;
