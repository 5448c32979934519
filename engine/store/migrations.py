"""The database's format. Step N takes it from version N-1 to N; a released step is never edited."""

MIGRATIONS = (
    """
    CREATE TABLE conversations (
        id TEXT PRIMARY KEY,
        client TEXT NOT NULL,
        session TEXT NOT NULL,
        updated REAL NOT NULL,
        expired INTEGER NOT NULL DEFAULT 0,
        record BLOB NOT NULL,
        info BLOB
    );
    CREATE INDEX conversations_by_session ON conversations (session);

    CREATE TABLE blocks (
        conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
        number INTEGER NOT NULL,
        key BLOB NOT NULL,
        block BLOB NOT NULL,
        PRIMARY KEY (conversation, number)
    ) WITHOUT ROWID;
    CREATE INDEX blocks_by_key ON blocks (key);

    CREATE TABLE ledger (
        conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
        position INTEGER NOT NULL,
        entry BLOB NOT NULL,
        PRIMARY KEY (conversation, position)
    );

    CREATE TABLE heads (
        conversation TEXT PRIMARY KEY REFERENCES conversations ON DELETE CASCADE,
        parts BLOB NOT NULL
    );

    CREATE TABLE messages (
        conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
        position INTEGER NOT NULL,
        raw BLOB NOT NULL,
        PRIMARY KEY (conversation, position)
    );

    CREATE TABLE checkpoints (
        conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
        name TEXT NOT NULL,
        moment BLOB NOT NULL,
        messages BLOB NOT NULL,
        PRIMARY KEY (conversation, name)
    );

    CREATE TABLE seeds (
        conversation TEXT PRIMARY KEY REFERENCES conversations ON DELETE CASCADE,
        messages BLOB NOT NULL
    );

    CREATE TABLE exchanges (
        conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
        info BLOB NOT NULL
    );
    CREATE INDEX exchanges_by_conversation ON exchanges (conversation);

    CREATE TABLE texts (
        id INTEGER PRIMARY KEY,
        conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
        number INTEGER NOT NULL,
        text TEXT NOT NULL,
        images BLOB NOT NULL,
        UNIQUE (conversation, number)
    );
    CREATE VIRTUAL TABLE text_index USING fts5(
        text, content = texts, content_rowid = id, tokenize = trigram, detail = none, columnsize = 0
    );
    -- Small pages keep each merge of the index short.
    INSERT INTO text_index (text_index, rank) VALUES ('pgsz', 1000);
    CREATE INDEX texts_with_nul ON texts (conversation, number) WHERE instr(text, char(0));
    CREATE TRIGGER text_added AFTER INSERT ON texts BEGIN
        INSERT INTO text_index (rowid, text) VALUES (new.id, new.text);
    END;
    CREATE TRIGGER text_deleted AFTER DELETE ON texts BEGIN
        INSERT INTO text_index (text_index, rowid, text) VALUES ('delete', old.id, old.text);
    END;
    """,
)
