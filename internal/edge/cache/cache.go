// Package cache keeps a site's rules, their history and its offline decisions in SQLite.
package cache

import (
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/usc-scheduler/usc/internal/edge/rules"
	"github.com/usc-scheduler/usc/internal/edge/wire"
)

// Heartbeats reach the disk only this often, to spare its flash. After a crash, rules look that much older.
const confirmEvery = time.Minute

// Cache is safe for concurrent use. Reading the rules never waits for the disk.
type Cache struct {
	path  string
	now   func() time.Time
	log   *slog.Logger
	rules atomic.Pointer[Rules]

	mu sync.Mutex
	db *sql.DB
	// confirmedOnDisk may be before Rules.Confirmed.
	confirmedOnDisk time.Time
	lastDecision    uint64
	// broken is the corruption that a new file has yet to replace.
	broken error
}

// Rules are the current contexts. They are replaced and never changed.
type Rules struct {
	// Contexts are by NAMESPACE/NAME. They stay encoded, as a compiled one takes over ten times the memory.
	Contexts map[string]rules.Encoded
	// Confirmed is when the centre last said that they are current, or zero if it never has.
	Confirmed time.Time
}

// Open opens or creates the cache at path. A corrupt one is set aside.
func Open(path string, now func() time.Time, log *slog.Logger) (*Cache, error) {
	c := &Cache{path: path, now: now, log: log}
	c.rules.Store(&Rules{Contexts: map[string]rules.Encoded{}})
	err := c.load()
	if corrupt(err) {
		err = c.replace(err)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("opening the cache %s: %w", path, err), c.closeFile())
	}
	return c, nil
}

// Close stores the rules' age, and closes the file.
func (c *Cache) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if confirmed := c.Rules().Confirmed; confirmed.After(c.confirmedOnDisk) {
		_ = c.write(func(tx *sql.Tx) error { return store(tx, nil, confirmed, c.now()) }) // Else they look a little older.
	}
	return c.closeFile()
}

func (c *Cache) closeFile() error {
	if c.db == nil {
		return nil
	}
	return c.db.Close()
}

func (c *Cache) load() (err error) {
	if c.db, err = openFile(c.path); err != nil {
		return err
	}
	loaded := &Rules{Contexts: map[string]rules.Encoded{}}
	if err := each(c.db, loaded.scan, "SELECT context, version, body FROM rules WHERE until IS NULL"); err != nil {
		return err
	}
	var confirmed int64
	err = c.db.QueryRow("SELECT at, (SELECT coalesce(max(id), 0) FROM decisions) FROM confirmed").Scan(&confirmed, &c.lastDecision)
	if err != nil {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	if confirmed != 0 {
		loaded.Confirmed = time.UnixMicro(confirmed)
	}
	c.confirmedOnDisk = loaded.Confirmed
	c.rules.Store(loaded)
	return nil
}

// scan checks each context against its hash, as SQLite has no checksums of its own.
func (r *Rules) scan(row *sql.Rows) error {
	var key string
	var version int64
	var body []byte
	if err := row.Scan(&key, &version, &body); err != nil {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	encoded := rules.Encoded(body)
	if named, err := keyOf(encoded); err != nil || named != key || encoded.Version() != uint64(version) {
		return fmt.Errorf("%w: context %q doesn't match its hash", errDamaged, key)
	}
	r.Contexts[key] = encoded
	return nil
}

func keyOf(encoded rules.Encoded) (string, error) {
	context, err := encoded.Decode()
	return rules.Key(context.GetNamespace(), context.GetName()), err
}

// replace starts a new file, with whatever rules are in memory.
func (c *Cache) replace(cause error) error {
	_ = c.closeFile()
	aside, err := setAside(c.path)
	if err != nil {
		return err
	}
	c.log.Error("The cache is corrupt. It was set aside, and missing rules will be fetched again", "cause", cause, "file", aside)
	db, err := openFile(c.path)
	if err != nil {
		return err
	}
	c.db = db
	current := c.Rules()
	return transact(db, func(tx *sql.Tx) error {
		// Ids go on rising, since a connection may be counting them.
		if _, err := tx.Exec("INSERT INTO sqlite_sequence VALUES ('decisions', ?)", c.lastDecision); err != nil {
			return err
		}
		return store(tx, current.Contexts, current.Confirmed, c.now())
	})
}

// write needs c.mu.
func (c *Cache) write(change func(*sql.Tx) error) error {
	if c.broken == nil {
		err := transact(c.db, change)
		if !corrupt(misshapen(err)) {
			return err
		}
		c.broken = err
	}
	if err := c.replace(c.broken); err != nil {
		return err
	}
	c.broken = nil
	return transact(c.db, change)
}

// Rules returns the current rules. They never expire.
func (c *Cache) Rules() *Rules { return c.rules.Load() }

// Versions lists those of the current rules.
func (c *Cache) Versions() []uint64 {
	var versions []uint64
	for _, encoded := range c.Rules().Contexts {
		versions = append(versions, encoded.Version())
	}
	return versions
}

// Apply stores an update, all of it or none, and only then lets decisions see it.
func (c *Cache) Apply(update *wire.Update) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	now, next := c.now(), *c.Rules()
	changes, err := next.changes(update)
	if err != nil {
		return err
	}
	if update.Current {
		next.Confirmed = now
	}
	if len(changes) > 0 || now.Sub(c.confirmedOnDisk).Abs() >= confirmEvery {
		err := c.write(func(tx *sql.Tx) error { return store(tx, changes, next.Confirmed, now) })
		if err == nil {
			c.confirmedOnDisk = next.Confirmed
		} else if len(changes) > 0 { // Rules that are already on a full disk are current all the same.
			return err
		}
	}
	if len(changes) > 0 {
		next.Contexts = maps.Clone(next.Contexts)
		maps.Copy(next.Contexts, changes)
		maps.DeleteFunc(next.Contexts, func(_ string, encoded rules.Encoded) bool { return encoded == nil })
	}
	c.rules.Store(&next)
	return nil
}

// changes returns an update's contexts by name, with nil for those that it deletes.
func (r *Rules) changes(update *wire.Update) (map[string]rules.Encoded, error) {
	changes := map[string]rules.Encoded{}
	if len(update.Drop) > 0 {
		dropped := slices.Sorted(slices.Values(update.Drop))
		for key, encoded := range r.Contexts {
			if _, found := slices.BinarySearch(dropped, encoded.Version()); found {
				changes[key] = nil
			}
		}
	}
	for _, encoded := range update.Put {
		key, err := keyOf(encoded)
		if err != nil {
			return nil, err
		}
		changes[key] = encoded
	}
	return changes, nil
}

func store(tx *sql.Tx, changes map[string]rules.Encoded, confirmed, now time.Time) error {
	for key, encoded := range changes {
		if _, err := tx.Exec("UPDATE rules SET until = ? WHERE context = ? AND until IS NULL", now.UnixMicro(), key); err != nil {
			return err
		}
		var err error
		if encoded == nil {
			_, err = tx.Exec("DELETE FROM revisions WHERE context = ?", key)
		} else {
			_, err = tx.Exec("INSERT INTO rules VALUES (?, ?, ?, ?, NULL)", key, int64(encoded.Version()), []byte(encoded), now.UnixMicro())
		}
		if err != nil {
			return err
		}
	}
	if _, err := tx.Exec("UPDATE confirmed SET at = ?", max(confirmed.UnixMicro(), 0)); err != nil {
		return err
	}
	return prune(tx, now)
}
