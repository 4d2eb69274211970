-- oldest code: 5

-- A task in open mode stays open while its deliveries wait, so its status cannot find them.
CREATE INDEX delivery_unleased_pending ON delivery (task) WHERE pending AND fence IS NULL;
