-- Work runs again if its process dies between the write here and its record in Redis, or if Redis loses
-- its data. Each key and constraint below turns that second run into a harmless one.

CREATE TABLE IF NOT EXISTS products (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    cents INTEGER NOT NULL
);

CREATE TABLE IF NOT EXISTS orders (
    id INTEGER PRIMARY KEY,
    customer TEXT NOT NULL,
    origin TEXT NOT NULL, -- 'sale', or 'key ' and the request's Idempotency-Key
    product INTEGER NOT NULL REFERENCES products,
    cents INTEGER NOT NULL,
    parcel TEXT,
    fence INTEGER NOT NULL DEFAULT 0, -- of the latest holder of this order's lock
    UNIQUE (customer, origin)
);

CREATE TABLE IF NOT EXISTS payments (
    receipt INTEGER PRIMARY KEY,
    event TEXT NOT NULL UNIQUE,
    order_id INTEGER NOT NULL REFERENCES orders,
    cents INTEGER NOT NULL
);

CREATE TABLE IF NOT EXISTS sent_mail (
    reference TEXT PRIMARY KEY,
    recipient TEXT NOT NULL,
    text TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS reports (
    due INTEGER PRIMARY KEY,
    orders INTEGER NOT NULL,
    cents_paid INTEGER NOT NULL
);

INSERT OR IGNORE INTO products VALUES (1, 'Teapot', 2400), (2, 'Green tea', 650), (3, 'Kettle', 4900);
