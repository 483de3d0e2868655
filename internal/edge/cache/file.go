package cache

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"modernc.org/sqlite"
	sqlitelib "modernc.org/sqlite/lib"
)

// The schema's version is the file's user_version. Files of every released version must keep opening.
const schemaVersion = 1

// Times are Unix microseconds.
const schema = `
CREATE TABLE rules (
	context TEXT NOT NULL,     -- NAMESPACE/NAME
	version INTEGER NOT NULL,  -- the hash of body
	body    BLOB NOT NULL,     -- a usc.edge.v1.Context
	since   INTEGER NOT NULL,
	until   INTEGER            -- NULL while it is current
);
CREATE UNIQUE INDEX current ON rules (context) WHERE until IS NULL;
CREATE INDEX history ON rules (until) WHERE until IS NOT NULL;
CREATE TABLE confirmed (at INTEGER NOT NULL);
INSERT INTO confirmed VALUES (0);
CREATE TABLE decisions (
	id   INTEGER PRIMARY KEY AUTOINCREMENT,
	key  TEXT NOT NULL UNIQUE,
	body BLOB NOT NULL         -- a usc.edge.v1.Decision
);
CREATE TABLE revisions (context TEXT NOT NULL, revision TEXT NOT NULL, UNIQUE (context, revision));
PRAGMA user_version = 1;
`

// The exclusive lock keeps a second agent out, and spares WAL its shared-memory file, which a full
// disk couldn't hold. It must come before any pragma that reads the file, and the driver sorts those of the URL.
const exclusive = "_pragma=locking_mode(exclusive)"

// Each commit is synced. The rules are in memory, so few pages need be.
const pragmas = `
PRAGMA journal_mode = wal;
PRAGMA synchronous = full;
PRAGMA cache_size = -128;
PRAGMA wal_autocheckpoint = 256;
PRAGMA journal_size_limit = 1048576;
`

var errDamaged = errors.New("its content is damaged")

func code(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return sqlitelib.SQLITE_OK
}

func corrupt(err error) bool {
	return errors.Is(err, errDamaged) || code(err) == sqlitelib.SQLITE_CORRUPT || code(err) == sqlitelib.SQLITE_NOTADB
}

// openFile returns a sound database of the current schema.
func openFile(path string) (*sql.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: exclusive}).String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	if err = prepare(db); err == nil {
		return db, nil
	}
	_ = db.Close()
	if code(err) == sqlitelib.SQLITE_BUSY {
		return nil, errors.New("another program has it open")
	}
	return nil, err
}

func prepare(db *sql.DB) error {
	var verdict string
	var version int
	if err := db.QueryRow("PRAGMA user_version").Scan(&version); err != nil {
		return err
	}
	if version > schemaVersion {
		return fmt.Errorf("its schema is version %d, and this usc-slim knows only up to %d; run the newer one, or remove the file", version, schemaVersion)
	}
	if _, err := db.Exec(pragmas); err != nil {
		return misshapen(err)
	}
	if version == 0 {
		return transact(db, func(tx *sql.Tx) error {
			_, err := tx.Exec(schema)
			return misshapen(err)
		})
	}
	if err := db.QueryRow("PRAGMA integrity_check(1)").Scan(&verdict); err != nil {
		return misshapen(err)
	}
	if verdict != "ok" {
		return fmt.Errorf("%w: %s", errDamaged, verdict)
	}
	return nil
}

// misshapen takes SQLite's refusal of one of this package's fixed statements as damage to the schema.
func misshapen(err error) error {
	if code(err) == sqlitelib.SQLITE_ERROR {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	return err
}

// setAside keeps the latest corrupt file for a person to look at.
func setAside(path string) (string, error) {
	aside := path + ".corrupt"
	for _, suffix := range []string{"-wal", ""} {
		_ = os.Remove(aside + suffix)
		if err := os.Rename(path+suffix, aside+suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	return aside, nil
}

func transact(db *sql.DB, write func(*sql.Tx) error) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	if err := write(tx); err != nil {
		_ = tx.Rollback() // SQLite may have done so itself.
		return err
	}
	return tx.Commit()
}

// each calls scan for every row of a query.
func each(db *sql.DB, scan func(*sql.Rows) error, query string, args ...any) error {
	rows, err := db.Query(query, args...)
	if err != nil {
		return misshapen(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
