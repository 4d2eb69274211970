-- oldest code: 5

-- A sealed journal row. `hashes` is, in hex, the hash of its leaf and then of each subtree that it
-- completes, from the smallest up. So the tree's node at any place is in one known row.
CREATE TABLE seal (
    seq INTEGER PRIMARY KEY,
    leaf TEXT NOT NULL,
    hashes TEXT NOT NULL
) STRICT;

-- The latest signed checkpoint. It is written together with the seals that it covers.
CREATE TABLE checkpoint (
    id INTEGER PRIMARY KEY CONSTRAINT checkpoint_has_one_row CHECK (id = 1),
    size INTEGER NOT NULL,
    note TEXT,
    verifier_key TEXT
) STRICT;
INSERT INTO checkpoint (id, size) VALUES (1, 0);
